"""The built-in predictors, and the encoding that their networks read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

from afaray.methods.state import pack, unpack
from afaray.models.decoding import filled
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded
from afaray.models.predictors import blend
from afaray.models.predictors.blend import BUILT_IN, Blend
from afaray.models.predictors.linear import Discriminant, train_linear
from afaray.models.predictors.purchases import after_purchases
from afaray.models.predictors.survey import survey
from afaray.problem import stream
from afaray.problem.predictions import evidence
from afaray.sweep.plan.grid import make_plan
from tests.quick import short_training


def opened(columns, labels, **keys):
    frame = pd.DataFrame(columns).rename(columns=lambda name: f"x{name}" if isinstance(name, int) else name)
    entry = {"data": frame.assign(y=labels.astype(int)), "target": "y", "label": "table", **keys}
    dataset = make_plan({"datasets": [entry], "methods": "random", "seeds": 1}).datasets[0].dataset
    return dataset.problem, dataset.split(0)


def trained(kind, problem, split):
    state = BUILT_IN[kind].train(problem, split.train, split.validation, stream(0, "test"))
    return Blend(problem, unpack(pack(state), allow_pickle=False))


def shown(problem, rows, names=None):
    bought = torch.tensor([names is None or action in names for action in problem.actions])
    return evidence(problem, rows.values, bought & rows.available)


def loss(predictor, problem, rows, names=None):
    return float(functional.nll_loss(predictor.log_probabilities(shown(problem, rows, names)), rows.labels))


@pytest.fixture(scope="module")
def lab():
    """A log-normal value decides the class at a sharp threshold."""
    random = np.random.default_rng(0)
    value = np.exp(3 * random.normal(size=1200))
    columns = {"lab": value, "pulse": random.normal(70, 8, 1200), "ward": random.choice(list("abcd"), 1200)}
    return opened(columns, value > 0.5)


def copies(flipped=0.0):
    """The class is the XOR of two signs. One of them has a close copy, and the other columns are noise."""
    random = np.random.default_rng(0)
    values = random.normal(size=(1000, 63))
    values[:, 2] = values[:, 0] + 0.1 * values[:, 2]
    return opened(values, (values[:, 0] > -0.3) ^ (values[:, 1] > 0.3) ^ (random.random(1000) < flipped))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_each_reads_a_log_normal_threshold_and_gives_the_prior_for_nothing(lab, kind):
    problem, split = lab
    with short_training(150):
        predictor = trained(kind, problem, split)
    answers = predictor.probabilities(shown(problem, split.test))
    assert (answers.argmax(1) == split.test.labels).float().mean() >= 0.97
    blank = predictor.probabilities(shown(problem, split.test, []))[0, 1].item()
    assert blank == pytest.approx(split.train.labels.float().mean().item(), abs=0.06)
    alone = predictor.probabilities(shown(problem, split.test.first(1)))
    assert torch.allclose(alone, answers[:1], atol=1e-5)


def test_a_training_repeats_exactly(lab):
    def state():
        torch.manual_seed(0)
        return pack(trained("auto", *lab).state)

    with short_training(10):
        assert state() == state()


def test_the_warp_spreads_a_skewed_column_leaves_a_plain_one_and_can_be_undone(lab):
    problem, split = lab
    values = split.train.values
    encoder = loaded(Encoder(problem), Encoder(problem).fit(values, split.train.labels).state_dict())
    scores = encoder.scores(values)
    assert encoder.warp.columns.tolist() == [0]
    assert (scores[values[:, 0].argsort(), 0].diff() >= 0).all()
    assert scores[split.train.labels == 1, 0].min() - scores[split.train.labels == 0, 0].max() > 1
    usual = values[:, 0] < values[:, 0].quantile(0.98)
    assert torch.allclose(filled(encoder, values * torch.nan, scores)[usual], values[usual], rtol=0.02, atol=1e-3)
    assert not encoder.scores(values * torch.nan).any()


def test_an_encoder_stored_without_a_warp_gives_z_scores(lab):
    problem, split = lab
    encoder = Encoder(problem).fit(split.train.values)
    encoder.load_state_dict({"centre": torch.ones(encoder.n_scores), "inverse_scale": torch.ones(encoder.n_scores)})
    assert torch.equal(encoder.scores(split.train.values)[:, 0], (split.train.values[:, 0] - 1).clamp(max=6))


def test_the_survey_drops_noise_and_keeps_a_stand_in():
    problem, split = copies(flipped=0.1)
    found = survey(problem, split.train, split.validation, stream(0, "test"))
    assert found.useful[:3].all() and found.useful.sum() < 25
    assert set(found.relevance.topk(3).indices.tolist()) == {0, 1, 2}


def test_the_survey_keeps_many_weak_columns():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=1000)
    problem, split = opened(random.normal(size=(1000, 200)) + 0.15 * labels[:, None], labels)
    assert survey(problem, split.train, split.validation, stream(0, "test")).useful.all()


def test_trees_predict_from_a_small_panel_and_from_its_stand_in():
    problem, split = copies()
    predictor = trained("trees", problem, split)
    assert loss(predictor, problem, split.test, ["x0", "x1"]) < 0.15
    assert loss(predictor, problem, split.test, ["x2", "x1"]) < 0.25
    assert loss(predictor, problem, split.test) < 0.15


def test_the_discriminant_integrates_unseen_columns_out_exactly():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=600)
    problem, split = opened(random.normal(size=(600, 5)) @ random.normal(size=(5, 5)) + labels[:, None], labels)
    encoder = Encoder(problem).fit(split.train.values)
    model = loaded(Discriminant(problem), train_linear(problem, split.train, encoder, stream(0, "test")))
    seen = [0, 2, 3]
    covariance = (model.loadings @ model.loadings.T + (1 / model.precisions).diag())[seen][:, seen]
    gaussians = torch.distributions.MultivariateNormal(model.means[:, seen], covariance)
    expected = gaussians.log_prob(encoder.scores(split.test.values)[:, None, seen]) + model.log_prior
    found = model.log_probabilities(shown(problem, split.test, ["x0", "x2", "x3"]))
    assert torch.allclose(found, expected.log_softmax(1), atol=1e-3)


def test_auto_spends_nothing_on_masked_trees_that_plainly_lose(monkeypatch):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=400)
    problem, split = opened(random.normal(size=(400, 25)) + 0.8 * labels[:, None], labels)
    monkeypatch.setattr(blend, "train_masked_trees", lambda *_: pytest.fail("masked trees were trained"))
    with short_training(20):
        assert set(trained("auto", problem, split).state["weights"]) <= {"network", "linear"}


@pytest.mark.parametrize("kind", ["trees", "linear"])
def test_the_pattern_of_filled_gaps_tells_nothing(kind):
    random = np.random.default_rng(0)
    labels, values = random.integers(2, size=1000), random.normal(size=(1000, 3))
    values[random.random((1000, 3)) < 0.1 + 0.5 * labels[:, None]] = np.nan
    problem, split = opened(values, labels)
    assert loss(trained(kind, problem, split), problem, split.test) > 0.66


def test_trees_tell_an_empty_cell_of_a_bought_group_from_an_unbought_one():
    random = np.random.default_rng(0)
    values = random.normal(size=(1000, 3))
    labels = values[:, 0] > 1
    values[random.random(1000) < 0.3, 1] = np.nan
    problem, split = opened(values, labels, groups={"panel": ["x0", "x1"]}, empty="block")
    predictor = trained("trees", problem, split)
    gappy = replace(split.test, values=split.test.values.index_fill(1, torch.tensor([1]), torch.nan))
    assert loss(predictor, problem, gappy, ["panel"]) < 0.1 < 0.35 < loss(predictor, problem, gappy, ["x2"])


def test_an_answer_after_a_purchase_is_that_for_the_row_that_made_it(lab):
    problem, split = lab
    predictor, rows = trained("linear", problem, split), split.test.first(5)
    held, offers = shown(problem, rows, ["pulse"]), split.train.values[:10].view(5, 2, -1)
    found = after_purchases(predictor, problem, held.values, held.bought, offers, torch.tensor([[2, 0]] * 5))
    rows.values[:, 0] = offers[:, 1, 0]
    assert torch.allclose(
        found[:, 1, 1].exp(), predictor.probabilities(shown(problem, rows, ["pulse", "lab"])), atol=1e-5
    )
