from dataclasses import replace

import numpy as np
import pytest
import torch

from afaray.methods.contract import Method
from afaray.methods.fitting import fit_method
from afaray.methods.state import unpack
from afaray.problem import Budget
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.stages.views import masked_split
from tests import delayed_problems
from tests.methods.small_problems import awkward_material
from tests.problems import table, training_data
from tests.sweeps import computed


class Witness(Method):
    """Keeps the rows that its training is given."""

    def needs(self):
        return ()

    def train(self, context):
        return {"train": vars(context.train), "validation": vars(context.validation)}

    def policy(self, context):
        raise NotImplementedError


def shown_to_training(data):
    state = unpack(fit_method(Witness(), data, Budget(1), completion=True).trained)
    return replace(data.train, **state["train"]), replace(data.validation, **state["validation"])


def with_blocks(data, chances):
    generator = torch.Generator().manual_seed(0)
    train, validation = (
        rows.block(torch.rand(rows.available.shape, generator=generator) < torch.tensor(chances), data.problem.unmasker)
        for rows in (data.train, data.validation)
    )
    return replace(data, train=train, validation=validation)


def same(first, second):
    return torch.allclose(first, second, 0, 0, equal_nan=True)


def test_it_fills_only_what_is_blocked_and_copies_every_row_equally_often():
    data, _ = awkward_material()
    train, validation = shown_to_training(data)
    copies = data.train.take(torch.arange(len(data.train)).repeat(5))
    kept = data.problem.unmasker.columns(copies.available)
    assert same(train.values[kept], copies.values[kept]) and same(validation.values, data.validation.values)
    assert torch.equal(train.labels, copies.labels) and torch.equal(train.given, copies.given)
    assert torch.equal(train.available, torch.tensor([name != "x6" for name in data.problem.actions]).expand(600, -1))
    drawn = train.values.where(~kept, torch.nan)
    assert set(drawn[:, 1].nan_to_num().tolist()) <= {0, 1, 2, 3} and set(drawn[:, 4].nan_to_num(7).tolist()) == {7}
    assert drawn[:, 5:7].isnan().all()
    assert drawn[~kept[:, 7], 7].isnan().float().mean() == pytest.approx(0.1, abs=0.07)


def test_draws_have_the_mean_and_spread_of_their_class_and_differ_between_copies():
    labels = np.arange(3000) % 2
    values = np.random.default_rng(0).normal(100 + 30 * labels[:, None], 10, (3000, 2))
    data = with_blocks(training_data(table(values, labels)), [0.0, 0.6])
    train, _ = shown_to_training(data)
    drawn = train.values[:, 1].view(5, -1)[:, ~data.train.available[:, 1]]
    noise = drawn - 100 - 30 * data.train.labels[~data.train.available[:, 1]]
    assert noise.mean() == pytest.approx(0, abs=1) and noise.var(0).mean().sqrt() == pytest.approx(10, abs=1)


def test_filled_rows_obey_a_rule_that_takes_three_columns_to_see():
    train, _ = shown_to_training(with_blocks(training_data(delayed_problems.multiplexer(2, seed=1)[0]), 0.3))
    places = 2 + train.values[:, :2].long() @ torch.tensor([1, 2])
    assert (train.values[torch.arange(len(train)), places] == train.labels).float().mean() > 0.97


@pytest.mark.usefixtures("short_classifier_training")
def test_in_a_sweep_it_changes_the_training_and_sees_no_blocked_value(monkeypatch):
    data = {"name": "cube", "params": {"train_rows": 96, "validation_rows": 48, "test_rows": 48}, "horizon": 3}
    method = {"name": "dime", "params": {"steps": 12}, "vary": {"completion": [False, True]}}
    spec = {"datasets": [data], "methods": [method], "budgets": [3], "seeds": 1, "missingness": {"rates": [0.4]}}
    plan = make_plan(spec)
    dataset, (plain, completing) = plan.datasets[0].dataset, sorted(plan.cells, key=lambda cell: cell.completion)
    masked, whole = masked_split(dataset, completing.view).split, dataset.split

    def with_garbage(seed):
        split = whole(seed)
        for rows, left in ((split.train, masked.train), (split.validation, masked.validation)):
            rows.values[~left.available] = -1e4
        return split

    without, honest = (computed(dataset, cell)[1] for cell in (plain, completing))
    monkeypatch.setattr(dataset, "split", with_garbage)
    spoiled, own = computed(dataset, completing)[1], ["action", "own_prediction"]
    assert honest[own].equals(spoiled[own]) and not honest.prediction.equals(spoiled.prediction)
    assert not honest[own].equals(without[own])
