"""What a cell settles on validation rows besides its training: the threshold, the alpha, and the tuning winner."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

from afaray.problem.decisions import choose_decision
from afaray.sweep.plan.grid import make_plan
from tests.sweeps import computed

pytestmark = pytest.mark.usefixtures("short_classifier_training")

PLUG_IN = """
import afaray
import torch

class First(afaray.Method):
    \"\"\"Buys `count` of the actions in order, or under a target cost whichever of the first 1 / alpha are there.\"\"\"

    class Settings(afaray.Method.Settings):
        count: int = 0

    def policy(self, context):
        self.count = self.settings.count or 1 / max(context.budget.alpha, 1e-9)
        return self

    def act(self, observation):
        wanted = observation.legal & (torch.arange(observation.legal.shape[1]) < self.count)
        return wanted.int().argmax(1).where(wanted.any(1), afaray.STOP)
"""


@pytest.fixture
def row(tmp_path):
    (tmp_path / "first.py").write_text(PLUG_IN)

    def row(data, method=None, **spec):
        method = {"name": f"{tmp_path}/first.py:First", **(method or {})}
        plan = make_plan({"datasets": [data], "methods": [method], "seeds": 1, **spec})
        return computed(plan.datasets[0].dataset, plan.cells[0])

    return row


def table(n_rows, gaps, share=0.5):
    random = np.random.default_rng(0)
    y = random.random(n_rows) < share
    values = random.normal(size=(n_rows, len(gaps))) + y[:, None] * np.array(gaps)
    return {"data": pd.DataFrame(values).add_prefix("t"), "target": y.astype(int)}


def test_the_weights_come_near_the_best_threshold_for_macro_f1():
    problem = make_plan({"datasets": [table(500, [1], 0.1)], "methods": "random"}).datasets[0].dataset.problem
    random = np.random.default_rng(1)
    chances = 1 / (1 + np.exp(2.6 - random.normal(size=20_000)))
    labels, both = (random.random(20_000) < chances).astype(int), torch.tensor(np.stack([1 - chances, chances], 1))
    found = choose_decision(problem, SimpleNamespace(labels=torch.tensor(labels)), both).of(problem, both)
    best = max(f1_score(labels, chances > threshold, average="macro") for threshold in np.arange(0.05, 0.55, 0.01))
    assert f1_score(labels, found, average="macro") > best - 0.005 > f1_score(labels, chances > 0.5, average="macro")


def test_a_cell_decides_by_its_weights_under_macro_f1_alone(row):
    cell, steps = row(table(4000, [1], 0.1), {"params": {"count": 1}}, alphas=0, keep_probabilities=True)
    ends = steps.groupby("row").last()
    chances = np.stack(ends.probabilities)
    assert list(ends.prediction.astype(int)) == list((chances * cell["class_weights"]).argmax(1))
    assert cell["sensitivity"] > chances[ends.true_class == "1"].argmax(1).mean() + 0.15
    assert row(table(200, [1]), {"params": {"count": 1}}, alphas=0)[0]["class_weights"] is None


@pytest.mark.parametrize("at", ["train", "test", "both"])
def test_a_target_cost_is_met_on_test_rows_whatever_is_missing(row, at):
    cell, _ = row(table(1500, [1] * 20), target_costs=4, missingness={"rates": 0.7, "at": at})
    assert cell["mean_cost"] == pytest.approx(4, rel=0.1) and cell["target_met"]


def test_a_target_that_the_test_rows_miss_is_flagged(row):
    cell, _ = row(table(200, [1] * 4), {"params": {"count": 1}}, target_costs=3)
    assert cell["mean_cost"] == 1 and cell["target_met"] is False


def test_only_a_written_horizon_ends_episodes_and_they_are_counted(row):
    wide = table(100, [1] * 40)
    free, capped = (row(data, alphas=0)[0] for data in (wide, wide | {"horizon": 5}))
    assert (free["mean_cost"], free["n_capped"], capped["mean_cost"], capped["n_capped"]) == (40, None, 5, 20)
    assert row(wide | {"horizon": 5}, alphas=0.5)[0]["n_capped"] == 0


@pytest.mark.parametrize(("alpha", "count"), [(0.001, 6), (0.3, 1)])
def test_tuning_under_an_alpha_weighs_loss_against_spend(row, alpha, count):
    cell, _ = row(table(600, [1] * 6), {"tune": {"count": [1, 6]}}, alphas=alpha)
    assert json.loads(cell["params"])["count"] == count
    best = min(each["score"] for each in cell["tuning_scores"])
    assert best == pytest.approx(cell["val_log_loss"] + alpha * count, abs=1e-5)
