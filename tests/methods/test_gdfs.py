import numpy as np
import pytest
import torch

from afaray.methods import gdfs
from afaray.methods.fitting import fit_method
from afaray.methods.gdfs import Gdfs
from afaray.problem import Budget
from tests.methods.small_problems import assert_buys_all_it_can, awkward_material, mean_spends, noisy_copies
from tests.problems import final_accuracy, table, training_data


@pytest.fixture(scope="module")
def tree():
    """Four classes. x3 is the high bit, and says whether x0 or x1 holds the low one; the rest is noise.

    So greedy CMI buys x3 (0.69 nats against 0.13), and then the column that x3 points to.
    """
    random = np.random.default_rng(0)
    values = random.integers(2, size=(1000, 5))
    high = values[:, 3]
    rows = training_data(table(values, 2 * high + values[np.arange(1000), high]))
    return rows, fit_method(Gdfs(steps=300), rows, Budget(2))


def test_finds_the_greedy_policy(tree):
    rows, fitted = tree
    played = fitted.play(rows.validation, Budget(2))
    assert (played.actions[:, 0] == 3).all()
    assert torch.equal(played.actions[:, 1], rows.validation.values[:, 3].long())
    assert final_accuracy(fitted.classifier(Budget(2)), rows.problem, rows.validation, played) == 1


def test_the_training_for_large_problems_finds_it_too(tree, monkeypatch):
    monkeypatch.setattr(gdfs, "_MANY_ROWS", 100)
    monkeypatch.setattr(gdfs, "_MANY_ACTIONS", 4)
    monkeypatch.setattr(gdfs, "_SHARES_KEPT", 3)
    rows, usual = tree
    fitted = fit_method(Gdfs(steps=150), rows, Budget(2), known=usual)
    actions = fitted.play(rows.validation, Budget(2)).actions
    assert (actions[:, 0] == 3).all() and torch.equal(actions[:, 1], rows.validation.values[:, 3].long())


def test_stops_when_the_entropy_is_below_alpha(tree):
    rows, fitted = tree
    # The entropy is 1.39 nats at the start, 0.69 after x3 and 0 after the next.
    assert mean_spends(fitted, rows.validation, [0.0, 0.4, 1.0, 1.5]) == [5, 2, 1, 0]


@pytest.mark.parametrize(("price", "first"), [(1.2, 0), (4.0, 1)])
def test_buys_the_most_information_per_unit_of_cost(price, first):
    # x0 tells 0.49 nats and x1 0.19.
    rows = training_data(noisy_copies([0.05, 0.2, 0.5], n_rows=1000, costs={"x0": price}, default_cost=1.0))
    fitted = fit_method(Gdfs(steps=200), rows, Budget(5))
    assert (fitted.play(rows.validation, Budget(5)).actions[:, 0] == first).all()


@pytest.mark.parametrize("blocked_share", [0.3, 1])
def test_awkward_rows_are_played_to_the_end(blocked_share):
    rows, complete = awkward_material(blocked_share)
    assert_buys_all_it_can(fit_method(Gdfs(steps=10), rows, Budget(2)), complete)
