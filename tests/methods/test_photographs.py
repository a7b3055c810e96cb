from dataclasses import replace

import pytest
import torch

from afaray.methods.fitting import fit_method
from afaray.methods.registry import built_in_methods
from afaray.models.each_purchase import EachPurchase
from afaray.models.images import patch_book
from afaray.problem import Budget
from afaray.problem.predictions import evidence
from tests.pictures import TELLING_PATCH, photographs
from tests.problems import final_accuracy, training_data
from tests.quick import short_training

METHODS = built_in_methods()
LEARNING = {
    "permutation": {"repeats": 1},
    "supervised_cae": {"steps": 60},
    "gdfs": {"steps": 60},
    "dime": {"steps": 80},
}


@pytest.fixture(scope="module")
def pictures():
    dataset = photographs()
    with short_training(150):
        fitted = fit_method(METHODS["random"](), training_data(dataset), Budget(2))
    return dataset, dataset.split(0).test, fitted


def judge_of(fitted):
    return fitted.context(Budget()).classifier


def answers(fitted, values, bought):
    return judge_of(fitted).probabilities(evidence(fitted.problem, values, bought))


@pytest.mark.parametrize("name", LEARNING)
def test_it_buys_the_telling_patch_first(pictures, name, monkeypatch):
    dataset, rows, shared = pictures
    method = METHODS[name](**LEARNING[name])
    monkeypatch.setattr("afaray.models.predictors.blend.train_classifier", lambda *_: (judge_of(shared), []))
    fitted = fit_method(method, training_data(dataset), Budget(1))
    played = fitted.play(rows, Budget(1))
    assert rows.values.dtype == torch.uint8 and played.actions.unique().tolist() == [TELLING_PATCH]
    assert final_accuracy(fitted.classifier(Budget(1)) or judge_of(shared), dataset.problem, rows, played) == 1


def test_the_other_methods_and_imputers_are_refused(pictures):
    problem = pictures[0].problem
    accepted = {name for name, kind in METHODS.items() if kind().refusal(problem) is None}
    assert accepted == {"random", "dime_ipw", *LEARNING}
    assert "leave out 'imputer'" in METHODS["supervised_cae"](imputer="mean").refusal(problem)


@pytest.mark.parametrize("n_bought", [3, 5])
def test_the_judge_knows_nothing_of_an_unbought_patch(pictures, n_bought):
    """From five of the nine it also looks at the picture as a whole."""
    dataset, rows, fitted = pictures
    bought = (torch.arange(9) < n_bought).expand(len(rows), -1)
    elsewhere = rows.values.where(dataset.problem.unmasker.columns(bought), rows.values.roll(1, 0))
    assert torch.equal(answers(fitted, rows.values, bought), answers(fitted, elsewhere, bought))
    assert (answers(fitted, rows.values, rows.available).argmax(1) == rows.labels).all()


def test_evidence_holds_the_bought_patches_alone(pictures):
    dataset, rows, _ = pictures
    bought = torch.rand(rows.available.shape, generator=torch.Generator().manual_seed(0)) < 0.4
    seen, unmasker = evidence(dataset.problem, rows.values, bought), dataset.problem.unmasker
    torch.testing.assert_close(seen.values, unmasker.reveal(rows.values, bought), equal_nan=True)
    assert torch.equal(seen.mask, unmasker.columns(bought))


def test_an_answer_does_not_depend_on_what_the_process_saw_before(pictures):
    _, rows, fitted = pictures
    first = answers(fitted, rows.values, rows.available)
    patch_book._BOOKS.clear()
    answers(fitted, rows.values.flip(0)[:7], (torch.arange(9) % 2 > 0).expand(7, -1))
    assert torch.equal(answers(fitted, rows.values, rows.available), first)


def test_each_further_patch_gives_what_a_plain_pass_does(pictures):
    _, rows, fitted = pictures
    judge, bought = judge_of(fitted), (torch.arange(9) < 2).expand(len(rows), -1)
    scores = judge.encoder.scores(rows.values.float())
    [(actions, logits)] = EachPurchase(judge, scores, scores[:, None]).logits(bought, ~bought[0])
    plain = [judge.logits(scores, bought | (torch.arange(9) == action)) for action in actions]
    torch.testing.assert_close(logits[:, :, 0], torch.stack(plain), atol=1e-4, rtol=1e-4)


def test_blocked_patches_stay_out_of_training(pictures, short_classifier_training):
    dataset, rows, _ = pictures
    whole, unmasker = training_data(dataset), dataset.problem.unmasker
    blocked = torch.arange(9) == TELLING_PATCH
    left = replace(
        whole, train=whole.train.block(blocked, unmasker), validation=whole.validation.block(blocked, unmasker)
    )
    played = fit_method(METHODS["permutation"](repeats=1), left, Budget(9)).play(rows, Budget(9))
    assert left.train.values.dtype == torch.uint8 and played.actions[:, -1].unique().tolist() == [TELLING_PATCH]
