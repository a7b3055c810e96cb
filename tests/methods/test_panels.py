"""`fixed`, `panel`, `cascade` and `boosted` on tables whose right answer is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import afaray
from afaray.methods.boosted import Boosted
from afaray.methods.cascade import Cascade
from afaray.methods.fitting import fit_method
from afaray.methods.fixed import Fixed
from afaray.methods.panel import Panel
from afaray.methods.panels.stopping import Stopping
from afaray.problem import STOP, Budget
from afaray.problem.predictions import final_loss
from afaray.sweep.plan.grid import make_plan
from tests.deploy.round_trip import check_round_trip
from tests.problems import built_in, final_accuracy, table, training_data


class Outcome:
    def __init__(self, method, dataset, budget, rows=None, fitted=None):
        self.fitted = fitted or fit_method(method, training_data(dataset), budget)
        rows = rows or dataset.split(0).test
        played, own = self.fitted.play(rows, budget), self.fitted.classifier(budget)
        self.spent = played.total_costs[:, -1]
        self.bought = {dataset.problem.actions[action] for action in played.actions.unique() if action != STOP}
        self.loss = final_loss(own, dataset.problem, rows, played)
        self.accuracy = final_accuracy(own, dataset.problem, rows, played)


def shifted(shifts, n_rows=800, **options):
    """Two classes, so many deviations apart in each column."""
    labels = np.arange(n_rows) % 2
    return table(np.random.default_rng(0).normal(labels[:, None] * np.array(shifts)), labels, **options)


@pytest.mark.parametrize("method", [Panel(), Cascade(), Boosted(steps=50)])
def test_one_dear_test_beats_several_cheap_ones(method):
    dataset = shifted([1.2, 1.2, 0, 0, 0, 4], costs={"x5": 5}, default_cost=1)
    outcome = Outcome(method, dataset, Budget(5))
    assert outcome.bought == {"x5"} and outcome.accuracy > 0.95


def test_a_panel_leaves_noise_and_copies_unbought():
    labels = np.arange(1500) % 2
    values = np.random.default_rng(0).normal(labels[:, None] * np.array([2, 1.5, 0, 0, 0]))
    dataset = table(np.c_[values, values[:, 0]], labels, costs={"x5": 3}, default_cost=1)
    assert Outcome(Panel(), dataset, Budget(8)).bought == {"x0", "x1"}


def test_a_panel_finds_a_pair_that_tells_only_together():
    values = np.random.default_rng(0).normal(size=(1000, 8))
    outcome = Outcome(Panel(), table(values, values[:, 3] * values[:, 6] > 0), Budget(2))
    assert outcome.bought == {"x3", "x6"} and outcome.accuracy > 0.93


def test_a_panel_counts_on_its_discounts():
    discounts = {"blood": {"x0": 1, "x1": 1}}
    outcome = Outcome(Panel(), shifted([2, 2, 0.5], default_cost=4, discounts=discounts), Budget(5))
    assert outcome.bought == {"x0", "x1"} and outcome.spent.max() == 5


def test_a_panel_does_not_buy_what_only_tells_units_apart():
    random = np.random.default_rng(0)
    units = np.arange(60).repeat(12)
    values = np.c_[random.normal(units % 2 * 1.5), random.normal(size=(60, 2))[units]]
    data = training_data(table(values, units % 2))
    data = replace(data, train=replace(data.train, units=torch.tensor(units)[data.train.positions]))
    assert fit_method(Panel(), data, Budget(1)).play(data.validation, Budget(1)).actions.unique().tolist() == [0]


def test_at_budget_0_a_panel_is_the_model_of_the_known_columns():
    outcome = Outcome(Panel(), shifted([3, 3], known=["x0"]), Budget(0))
    assert not outcome.bought and outcome.accuracy > 0.9


def test_fixed_buys_what_is_named_and_fits():
    dataset = shifted([2, 0, 0, 1, 1], groups={"pair": ["x3", "x4"]}, known=["x2"])
    method = Fixed(tests=["x1", "x2", "x4", "x0"])
    assert Outcome(method, dataset, Budget(9)).bought == {"x1", "pair", "x0"}
    assert Outcome(method, dataset, Budget(2)).bought == {"x1", "x0"}
    spec = {"datasets": ["cube"], "methods": [{"name": "fixed", "params": {"tests": ["x1", "xx2"]}}]}
    with pytest.raises(afaray.InputError, match="unknown test 'xx2'"):
        make_plan(spec)


def test_a_gap_that_no_training_row_had_is_not_read_as_zero():
    labels = np.arange(1000) % 2
    dataset = table(np.random.default_rng(0).normal(100 + 2 * labels[:, None], 1, (1000, 2)), labels)
    rows = dataset.split(0).test
    lacking = rows.block(torch.tensor([True, False]).expand(len(rows), -1), dataset.problem.unmasker)
    outcome = Outcome(Fixed(model="trees"), dataset, Budget(2), lacking)
    assert outcome.bought == {"x1"} and outcome.loss < 0.45


def test_a_cascade_buys_the_dear_test_for_doubtful_rows_alone():
    dataset = shifted([3, 6], 1500, costs={"x0": 1, "x1": 10})
    outcome = Outcome(Cascade(), dataset, Budget(alpha=0.01))
    assert outcome.accuracy > 0.98 and outcome.spent.min() == 1 and 2 < outcome.spent.mean() < 7


def test_error_costs_buy_more():
    dear, plain = (shifted([1, 1], error_costs=costs) for costs in ([[0, 1], [10, 0]], None))
    spends = [Outcome(Cascade(), dataset, Budget(alpha=0.15)).spent.mean() for dataset in (dear, plain)]
    assert spends[0] > spends[1] + 0.5


@pytest.mark.parametrize(("rate", "end"), [(0.1, 2), (0.4, 0)])
def test_stopping_looks_past_a_step_that_gains_nothing(rate, end):
    doubts, costs = torch.tensor([0.7, 0.7, 0.1]).expand(50, -1), torch.arange(3.0).expand(50, -1)
    assert Stopping(doubts, costs, rate).ends.unique().tolist() == [end]


def test_boosted_adapts_where_classes_need_different_columns():
    dataset, budget = built_in("cube"), Budget(5)
    panel, boosted = Outcome(Panel(), dataset, budget), Outcome(Boosted(steps=150), dataset, budget)
    assert boosted.loss < 0.92 * panel.loss and len(boosted.bought) > 5
    check_round_trip(boosted.fitted, dataset.split(0), budget)


def test_boosted_spends_less_as_alpha_rises():
    dataset = built_in("cube")
    fitted = fit_method(Boosted(steps=50), training_data(dataset), Budget(alpha=0.1))
    spends = [Outcome(None, dataset, Budget(alpha=alpha), fitted=fitted).spent.mean() for alpha in (0.01, 0.1, 0.2, 1)]
    assert spends[0] > spends[1] > spends[2] > spends[3] == 0


@pytest.mark.parametrize(("n_rows", "n_columns", "n_classes"), [(6, 1, 2), (12, 300, 2), (45, 3, 15)])
def test_boosted_takes_tiny_tables(n_rows, n_columns, n_classes):
    labels = np.arange(n_rows) % n_classes
    dataset = table(np.random.default_rng(0).normal(10 * labels[:, None], 1, (n_rows, n_columns)), labels)
    assert Outcome(Boosted(steps=20), dataset, Budget(2)).loss < np.log(n_classes) + 0.05


def test_logistic_regression_takes_more_columns_than_rows():
    assert Outcome(Fixed(model="linear"), shifted([0.3] * 400, 200), Budget(400)).accuracy > 0.95


def test_the_default_estimator_is_boosted_with_its_own_classifier(tmp_path):
    random = np.random.default_rng(0)
    towns, level = random.integers(12, size=600), np.exp(2.5 * random.normal(size=600))
    frame = pd.DataFrame({"town": [f"t{town}" for town in towns], "level": level, "noise": random.normal(size=600)})
    frame.loc[::9, "noise"], ill = np.nan, (level > 1) & (towns % 2 == 0)
    model = afaray.AcquisitionClassifier(budget=2, params={"steps": 50}).fit(frame[:400], ill[:400])
    assert model.score(frame[400:], ill[400:]) > 0.96
    model.policy_.save(tmp_path / "policy.safetensors")
    policy = afaray.load_policy(tmp_path / "policy.safetensors")
    assert (policy.method, policy.classifier) == ("boosted", "own")
    assert list(policy.advise({}).probabilities.values())[1] == pytest.approx(ill[:400].mean(), abs=0.03)
