from dataclasses import replace

import pytest
import torch

from afaray.methods import supervised_cae
from afaray.methods.fitting import fit_method, train_stage
from afaray.methods.state import pack
from afaray.methods.supervised_cae import Selectors, SupervisedCae
from afaray.problem import Budget, Prices
from afaray.problem.predictions import evidence
from afaray.shards import Shards
from tests.methods.small_problems import assert_buys_all_it_can, awkward_material, mean_spends, noisy_copies
from tests.problems import final_accuracy, training_data

# x6, x1 and x4 tell 0.27, 0.19 and 0.13 nats; the others nothing.
FLIPS = [0.5, 0.2, 0.5, 0.5, 0.25, 0.5, 0.15, 0.5]


@pytest.fixture(scope="module")
def copies():
    rows = training_data(noisy_copies(FLIPS))
    return rows, fit_method(SupervisedCae(steps=200), rows, Budget(3))


def retrained(copies, limit, prices=None):
    """The state, notes and policy of another budget and other prices, on the same shared classifier."""
    rows, fitted = copies
    if prices is not None:
        rows = replace(rows, problem=replace(rows.problem, prices=prices))
    state, notes = train_stage(fitted.method, rows, Budget(limit), fitted.pretrained, Shards())
    return state["subset"].nonzero()[:, 0].tolist(), notes, replace(fitted, problem=rows.problem, trained=pack(state))


def priced(**prices):
    return torch.tensor([prices.get(f"x{column}", 1.0) for column in range(8)], dtype=torch.float64)


def test_finds_the_informative_subset_and_buys_it_best_first(copies):
    rows, fitted = copies
    played = fitted.play(rows.validation, Budget(3))
    assert played.actions.unique(dim=0).tolist() == [[6, 1, 4]]
    # A majority of the three is right in 89.75 % of rows.
    assert final_accuracy(fitted.classifier(Budget(3)), rows.problem, rows.validation, played) > 0.87


def test_a_budget_for_everything_is_still_spent_best_first(copies):
    subset, notes, _ = retrained(copies, 8)
    assert subset == list(range(8))
    assert notes.ranking[:3] == ["x6", "x1", "x4"]


@pytest.mark.parametrize(("price", "expected"), [(3.0, [6]), (4.0, [1, 4])])
def test_a_dear_action_is_taken_only_if_it_beats_what_it_displaces(copies, price, expected):
    # With 3 to spend x1 and x4 exclude each other when they cost 2; with 4 they fit, and together tell more than x6.
    subset, _, _ = retrained(copies, price, Prices(priced(x6=price, x1=2.0, x4=2.0)))
    assert subset == expected


def test_a_discount_makes_room_for_another_action(copies):
    full = priced(x6=2.0, x1=2.0, x4=2.0)
    subset, _, _ = retrained(copies, 3, Prices(full, full.where(full < 2, 0.5), (full == 2)[None]))
    assert subset == [1, 4, 6]


def test_a_selector_that_repeats_another_takes_its_next_favourite(copies):
    selectors = Selectors(copies[0].problem, 2, torch.ones(8, dtype=torch.bool))
    with torch.no_grad():
        selectors.logits[:, 5], selectors.logits[1, 7] = 2, 1
    assert selectors.subset().nonzero()[:, 0].tolist() == [5, 7]


def test_forward_selection_fills_what_the_selectors_leave(copies, monkeypatch):
    monkeypatch.setattr(supervised_cae, "_MOST_LOGITS", 8)
    monkeypatch.setattr("afaray.methods.supervised_cae._CONTENDERS", 2)
    subset, notes, _ = retrained(copies, 3)
    assert subset == [6] and notes.ranking[:3] == ["x6", "x1", "x4"] and len(set(notes.ranking)) == 8


def test_an_imputer_fills_the_subset_alone(copies):
    rows, fitted = copies
    values = rows.validation.values
    own, with_mean = (
        replace(fitted, method=SupervisedCae(imputer=name)).classifier(Budget(3)) for name in (None, "mean")
    )
    bought, subset = (
        torch.isin(torch.arange(8), torch.tensor(some)).expand(len(values), -1) for some in ([6], [1, 4, 6])
    )
    by_hand = evidence(rows.problem, values.where(bought, rows.train.values.mean(0)), subset)
    found = with_mean.probabilities(evidence(rows.problem, values, bought))
    torch.testing.assert_close(found, own.probabilities(by_hand), atol=1e-4, rtol=0)


def test_spend_falls_as_alpha_rises(copies):
    rows, fitted = copies
    # The three purchases lower the loss by 0.27, 0.10 and 0.05 nats.
    assert mean_spends(fitted, rows.validation, [0.02, 0.075, 0.2, 0.4]) == [3, 2, 1, 0]


@pytest.mark.parametrize("blocked_share", [0.3, 1])
def test_awkward_rows_are_played_to_the_end(blocked_share):
    rows, complete = awkward_material(blocked_share)
    assert_buys_all_it_can(fit_method(SupervisedCae(steps=10), rows, Budget(2)), complete)
