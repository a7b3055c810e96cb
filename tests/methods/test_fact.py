"""F-Act on a table whose informative, redundant and noise columns are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.nn import functional

from afaray.methods.fact import Fact, FactNetwork, Mask, intervened_share
from afaray.methods.fitting import fit_method, train_stage
from afaray.problem import STOP, Budget
from afaray.problem.predictions import evidence, final_loss
from afaray.shards import Shards
from tests.methods.small_problems import mean_spends
from tests.problems import final_accuracy, table, training_data

INFORMATIVE, REDUNDANT, NOISE = torch.randperm(20, generator=torch.Generator().manual_seed(0)).split([3, 3, 14])
EVERYTHING, PAPERS = Budget(20), Budget(20, 0.0)


def generated(**options):
    """A redundant column is an informative one plus noise, which makes up a fifth of its variance."""
    random = np.random.default_rng(0)
    values = random.normal(size=(1000, 20))
    values[:, REDUNDANT] = values[:, INFORMATIVE] + 0.5 * values[:, REDUNDANT]
    return table(500 + 30 * values, values[:, INFORMATIVE].sum(1) > 0, **options)


DATASET = generated()
PROBLEM, SPLIT = DATASET.problem, DATASET.split(0)


@cache
def trained(selected_only=False):
    known = trained() if selected_only else None
    return fit_method(Fact(selected_only=selected_only), training_data(DATASET), PAPERS, known=known)


def names(actions):
    return {PROBLEM.actions[action] for action in actions}


def showing(actions, rows=SPLIT.test):
    return evidence(PROBLEM, rows.values, torch.isin(torch.arange(20), actions).expand(len(rows), -1))


def test_the_ranking_puts_informative_columns_first_and_noise_last():
    own = trained().classifier(PAPERS)
    assert set(own.core) == set(own.ranking[:3]) == names(INFORMATIVE)
    assert set(own.ranking[6:]) == names(NOISE)


def test_reconstructions_come_in_the_sources_units_and_near_the_best_possible():
    values, filled = SPLIT.test.values, trained().classifier(PAPERS).reconstruct(showing(INFORMATIVE))
    unexplained = (filled - values).square().mean(0) / values.var(0)
    assert torch.equal(filled[:, INFORMATIVE], values[:, INFORMATIVE])
    assert unexplained[REDUNDANT].tolist() == pytest.approx([0.2] * 3, abs=0.1)
    assert unexplained[NOISE].mean() == pytest.approx(1, abs=0.05)


def test_the_classifier_predicts_from_the_reconstruction_that_users_read():
    own = trained().classifier(PAPERS)
    whole_core = showing(torch.cat([INFORMATIVE, NOISE[:4]]))
    completed = evidence(PROBLEM, own.reconstruct(whole_core), SPLIT.test.available)
    assert torch.allclose(own.probabilities(whole_core), own.probabilities(completed), atol=1e-4)


def test_it_buys_down_its_ranking_and_skips_what_a_row_lacks():
    fitted, own = trained(), trained().classifier(EVERYTHING)
    ranking = [PROBLEM.actions.index(name) for name in own.ranking]
    rows = SPLIT.test.block((torch.arange(20) == ranking[1]).expand(len(SPLIT.test), -1), PROBLEM.unmasker)
    assert fitted.play(SPLIT.test, Budget(5)).actions.unique(dim=0).tolist() == [ranking[:5]]
    assert fitted.play(rows, Budget(4)).actions.unique(dim=0).tolist() == [ranking[:1] + ranking[2:5]]
    assert final_accuracy(own, PROBLEM, SPLIT.test, fitted.play(SPLIT.test, Budget(3))) > 0.95
    # Two of three equal terms tell the sign of their sum in 80 % of rows.
    assert final_accuracy(own, PROBLEM, rows, fitted.play(rows, EVERYTHING)) > 0.75


def test_at_alpha_0_it_stops_at_the_number_of_interventions_with_the_lowest_validation_loss():
    fitted, rows = trained(), SPLIT.validation
    own = fitted.classifier(PAPERS)
    losses = {length: final_loss(own, PROBLEM, rows, fitted.play(rows, Budget(length))) for length in range(3, 21)}
    (length,) = fitted.play(SPLIT.test, PAPERS).lengths.unique().tolist()
    assert losses[length] == pytest.approx(min(losses.values()), abs=1e-6)


def test_a_high_alpha_gives_up_even_the_core():
    assert mean_spends(trained(), SPLIT.test, [0.02, 1.0]) == [3, 0]


def test_selected_only_buys_and_reads_the_core_alone():
    fitted = trained(selected_only=True)
    own, played = fitted.classifier(PAPERS), fitted.play(SPLIT.test, PAPERS)
    assert names(played.actions[played.actions != STOP].unique()) == names(INFORMATIVE)
    of_core = trained().classifier(PAPERS).probabilities(showing(INFORMATIVE))
    assert torch.equal(own.probabilities(showing(torch.arange(20))), of_core)
    assert not torch.equal(trained().classifier(PAPERS).probabilities(showing(torch.arange(20))), of_core)


def test_a_dear_column_leaves_the_core_to_its_cheap_copy_and_the_notes_say_so():
    dear, cheap = f"x{INFORMATIVE[0]}", f"x{REDUNDANT[0]}"
    (model,) = Fact(steps=400).needs()
    _, notes = train_stage(model, training_data(generated(costs={dear: 200}, default_cost=1)), Budget(), {}, Shards())
    assert cheap in notes.core and dear not in notes.core
    assert notes.ranking[: len(notes.core)] == notes.core and sorted(notes.ranking) == sorted(PROBLEM.actions)


def test_the_loss_is_the_papers_row_by_row():
    torch.manual_seed(0)
    network, omega = FactNetwork(PROBLEM, [8], 0.0).requires_grad_(False), 1.1
    pi_soft, pi_hard = network.soft.logits.normal_().sigmoid(), network.hard.logits.normal_().sigmoid()
    scores, labels, masks = torch.randn(6, 20), torch.arange(6) % 2, torch.rand(6, 20) < 0.6
    prediction = reconstruction = 0.0
    for row, label, kept in zip(scores, labels, masks, strict=True):
        softened, weight = pi_soft * row, omega ** int((~kept).sum())
        guessed = pi_soft * network.reconstructor(kept * softened)
        plain = functional.cross_entropy(network.predictor(softened.where(kept, guessed)), label)
        intervened = functional.cross_entropy(network.predictor(softened), label)
        prediction += (plain + weight * intervened) / (1 + weight) / 6
        reconstruction += (softened - guessed)[~kept].square().mean() / 6
    parts = network.losses(scores, torch.ones(6, 20), labels, masks.float(), omega)
    assert torch.allclose(torch.stack(parts[:3]), torch.stack([prediction, (pi_soft + pi_hard).sum(), reconstruction]))


def test_the_weight_of_interventions_does_not_overflow():
    assert intervened_share(torch.tensor([0.0, 2.0, 21_932.0]), 2.0).tolist() == pytest.approx([0.5, 0.8, 1.0])


def test_a_hard_mask_is_zeros_and_ones_at_its_probabilities_with_a_gradient():
    mask = Mask(3)
    mask.logits.data = torch.tensor([0.1, 0.5, 0.8]).logit()
    draws = mask.draw(20_000, 0.1, torch.Generator().manual_seed(0))
    draws.mean(0).sum().backward()
    assert draws.unique().tolist() == [0, 1] and draws.mean(0).tolist() == pytest.approx([0.1, 0.5, 0.8], abs=0.01)
    assert mask.logits.grad.tolist() == pytest.approx([0.09, 0.25, 0.16], abs=0.02)


def test_a_column_that_no_training_row_has_comes_last():
    whole = training_data(DATASET)
    never = torch.arange(20) == INFORMATIVE[0]
    train = whole.train.block(never.expand(len(whole.train), -1), PROBLEM.unmasker)
    own = fit_method(Fact(steps=20), replace(whole, train=train), EVERYTHING).classifier(EVERYTHING)
    assert own.ranking[-1] == f"x{INFORMATIVE[0]}" and own.ranking[-1] not in own.core
