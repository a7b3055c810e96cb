"""Leaving money unspent, and a budget of 0."""

import numpy as np
import pytest
import torch

import afaray
from afaray.methods.fitting import fit_method
from afaray.problem import Budget
from afaray.sweep.plan.grid import make_plan
from tests.problems import table, training_data
from tests.sweeps import computed

CUBE = {"name": "cube", "params": {"train_rows": 96, "validation_rows": 48, "test_rows": 48}}


class OneOnly(afaray.Method):
    thrifty = True

    def needs(self):
        return ()

    def policy(self, context):
        return self

    def act(self, observation):
        return observation.best(observation.prices).where(observation.steps == 0, afaray.STOP)


def test_a_thrifty_method_pays_only_for_what_it_asks():
    afaray.check_method(OneOnly)
    dataset = table(np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2)
    played = fit_method(OneOnly(), training_data(dataset), Budget(3)).play(dataset.split(0).test, Budget(3))
    assert played.total_costs[:, -1].unique().tolist() == [1]


@pytest.mark.usefixtures("short_classifier_training")
def test_at_budget_0_a_method_is_not_trained_and_buys_nothing():
    plan = make_plan({"datasets": [CUBE], "methods": ["dime"], "budgets": [0], "seeds": 1})
    assert "dime" not in [stage.name for stage in plan.cells[0].stages()]
    _, steps = computed(plan.datasets[0].dataset, plan.cells[0])
    assert len(steps) == 48 and steps.action.isna().all() and steps.prediction.nunique() == 1


@pytest.mark.parametrize("spending", [{"target_costs": [0]}, {"budgets": [{"budget": 2, "train_budget": 0}]}])
def test_only_a_budget_may_be_0(spending):
    with pytest.raises(afaray.InputError, match=" 0"):
        make_plan({"datasets": [CUBE], "methods": ["random"], **spending})


def test_rows_know_their_units():
    values = np.random.default_rng(0).normal(size=(30, 12)).repeat(2, 0)
    rows = table(values, np.arange(60) // 2 % 2).split(0).train.first(20)
    same_values = (rows.values[:, None] == rows.values).all(2)
    assert torch.equal(rows.units[:, None] == rows.units, same_values)
