"""Every method keeps the rules of the house or refuses them, and the panel methods plan for them."""

import numpy as np
import pytest
import torch

from afaray.methods.fitting import fit_method
from afaray.methods.registry import built_in_methods
from afaray.problem import STOP, Budget
from tests.problems import table, training_data

METHODS = built_in_methods()

pytestmark = pytest.mark.usefixtures("short_classifier_training")


def shifted(gaps, n_rows, **keys):
    labels = np.arange(n_rows) % 2
    return table(np.random.default_rng(0).normal(labels[:, None] * gaps, 1), labels, **keys)


def played(name, dataset, budget):
    method = METHODS[name](**{"steps": 12} if "steps" in METHODS[name].Settings.model_fields else {})
    return fit_method(method, training_data(dataset), budget).play(dataset.split(0).test, budget)


@pytest.mark.parametrize("name", METHODS)
def test_it_keeps_always_and_requires(name):
    dataset = shifted([2, 1, 0, 0, 0], 120, always="x4", requires={"x0": "x3"})
    for order in played(name, dataset, Budget(4)).actions.tolist():
        assert order[0] == 4 and (0 not in order or 3 in order[: order.index(0)])


def test_only_methods_that_plan_for_rounds_take_them():
    problem = shifted([2, 1, 0], 60, max_rounds=2).problem
    taking = {name for name, kind in METHODS.items() if not kind().refusal(problem)}
    assert {"fixed", "panel", "cascade", "boosted", "permutation"} <= taking
    assert "needs each result before" in METHODS["dime"]().refusal(problem) and not taking & {"aaco", "lookahead", "ol"}


@pytest.mark.parametrize("name", ["panel", "cascade", "boosted"])
@pytest.mark.parametrize("budget", [Budget(2), Budget(None, 0.02)], ids=["hard", "soft"])
def test_a_panel_pays_for_a_useless_test_to_reach_a_good_one(name, budget):
    dataset = shifted([0.3, 0, 3, 0], 600, requires={"x2": "x3"})
    assert played(name, dataset, budget).actions[:, :2].unique(dim=0).tolist() == [[3, 2]]


@pytest.mark.parametrize("name", ["cascade", "boosted"])
def test_more_rounds_let_a_policy_look_more_often(name):
    lengths = {}
    for rounds in (1, 2, 4):
        found = played(name, shifted([1.6] * 4, 1000, max_rounds=rounds), Budget(None, 0.02))
        assert int(found.rounds.max()) <= rounds and torch.equal(found.rounds == 0, found.actions == STOP)
        lengths[rounds] = len(found.lengths.unique())
    assert (lengths[1], lengths[2]) == (1, 2) and lengths[4] > 2


def test_no_round_is_spent_on_a_look_before_the_tests_under_always():
    dataset = shifted([1.6] * 6, 1000, always="x5", costs={"x5": 30}, default_cost=1, max_rounds=2)
    assert len(played("cascade", dataset, Budget(None, 0.02)).lengths.unique()) == 2
