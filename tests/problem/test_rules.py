"""The episode loop holds every policy to the rules of the house."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import norm

from afaray import metrics
from afaray.errors import InputError, ProtocolError
from afaray.methods.shared.fixed_order import Ranked
from afaray.problem import STOP, Budget, Episodes, play
from afaray.problem.decisions import Decision, choose_decision, safe_threshold
from afaray.problem.rules import Floor
from tests.problems import table


def four_tests(**keys):
    values = np.random.default_rng(0).random((300, 4))
    dataset = table(values, values[:, 0] > 0.5, positive="1", **keys)
    return dataset.problem, dataset.split(0).test


def acting(act):
    return SimpleNamespace(act=act)


LAST_FIRST = acting(lambda seen: seen.best(torch.arange(4.0).expand(len(seen), -1)))
STOPS = acting(lambda seen: torch.full((len(seen),), STOP))


def orders(played):
    return {tuple(row[row != STOP].tolist()) for row in played.actions}


def test_always_is_bought_and_paid_for_even_by_a_policy_that_stops():
    problem, rows = four_tests(always=["x2", "x0"], requires={"x0": "x1"}, costs={"x2": 5}, default_cost=1)
    played = play(STOPS, problem, rows, Budget(None, 1.0), 0)
    assert orders(played) == {(2, 1, 0)} and set(played.total_costs[:, -1].tolist()) == {7}
    lacking = rows.block(torch.tensor([False, True, False, False]).expand(len(rows), -1), problem.unmasker)
    assert orders(play(STOPS, problem, lacking, Budget(None, 1.0), 0)) == {(2,)}


def test_a_test_waits_for_the_one_that_it_requires_also_within_a_list():
    problem, rows = four_tests(requires={"x3": ["x1", "x2"], "x2": "x0"})
    assert orders(play(LAST_FIRST, problem, rows, Budget(4), 0)) == {(1, 0, 2, 3)}
    listing = lambda *order: acting(lambda seen: torch.tensor(order).expand(len(seen), -1))  # noqa: E731
    assert orders(play(listing(0, 2), problem, rows, Budget(2), 0)) == {(0, 2)}
    with pytest.raises(ProtocolError, match=r"'x2', which row .* cannot buy"):
        play(listing(2, 0), problem, rows, Budget(2), 0)


def test_a_ranking_returns_to_a_test_as_soon_as_that_is_unlocked():
    problem, rows = four_tests(requires={"x1": "x2"})
    assert orders(play(Ranked(torch.tensor([1, 2, 0, 3])), problem, rows, Budget(3), 0)) == {(2, 1, 0)}


def test_a_delayed_result_is_hidden_until_stop_ends_the_round():
    problem, rows = four_tests(max_rounds=2, delayed=["x0", "x2", "x3"])
    episodes, sights = Episodes(problem, rows.first(1), Budget(None, 0.0), torch.Generator()), []
    for action in (0, 1, STOP, 2, STOP):
        seen = episodes.observe()
        sights.append((int(seen.round), (~seen.values.isnan()).nonzero()[:, 1].tolist(), int(seen.pending.sum())))
        episodes.step(torch.tensor([action]))
    assert sights == [(1, [], 0), (1, [], 1), (1, [1], 1), (2, [0, 1], 0), (2, [0, 1], 1)]
    assert episodes.observe() is None and episodes.trajectories().rounds.tolist() == [[1, 1, 2]]


@pytest.mark.parametrize("max_rounds", [4, 10**30])
def test_a_hard_budget_lets_a_policy_wait_for_its_results(max_rounds):
    problem, rows = four_tests(max_rounds=max_rounds)
    one_a_round = acting(lambda seen: LAST_FIRST.act(seen).where(~seen.pending.any(1), STOP))
    assert play(one_a_round, problem, rows, Budget(3), 0).rounds.unique(dim=0).tolist() == [[1, 2, 3]]


def test_rounds_survive_the_joining_of_chunks():
    problem, rows = four_tests(max_rounds=3)
    rows = rows.take(torch.arange(600) % len(rows))
    one_a_round = acting(lambda seen: LAST_FIRST.act(seen).where(~seen.pending.any(1), STOP))
    assert play(one_a_round, problem, rows, Budget(None, 0.0), 0).rounds.unique(dim=0).tolist() == [[1, 2, 3]]


def by_column(column):
    def probabilities(seen):
        chances = seen.values[:, column].nan_to_num(0.5)
        return torch.stack([1 - chances, chances], 1)

    return SimpleNamespace(probabilities=probabilities)


def test_stop_when_ends_a_list_and_a_hard_budget_at_the_first_clear_result():
    problem, rows = four_tests(stop_when={"below": 0.2, "above": 0.9})
    everything = acting(lambda seen: (~seen.legal).int().argsort(dim=1, stable=True))
    played = play(everything, problem, rows, Budget(4), 0, classifier=by_column(1))
    clear = (rows.values[:, 1] < 0.2) | (rows.values[:, 1] > 0.9)
    assert torch.equal(played.lengths, torch.where(clear, 2, 4))
    chances = torch.tensor([0.1, 0.2, 0.5, 0.9, 0.95], dtype=torch.float64)
    assert Decision().of(problem, torch.stack([1 - chances, chances], 1)).tolist() == [0, -1, -1, -1, 1]


def test_a_referral_is_neither_a_miss_nor_a_false_alarm_and_never_right():
    labels, predictions = np.array([1, 1, 1, 1, 0, 0, 0, 0]), np.array([1, 1, -1, 0, 0, -1, -1, 1])
    costs = np.array([[0, 1], [10, 0]])
    found = metrics.scores(labels, np.full((8, 1, 2), 0.5), predictions[:, None], 1, costs, refers=True)
    expected = {"sensitivity": 3 / 4, "specificity": 3 / 4, "accuracy": 3 / 8, "referred": 3 / 8, "error_cost": 23 / 8}
    assert {name: found[name].item() for name in expected} == expected


@pytest.mark.parametrize("score", ["sensitivity", "specificity"])
@pytest.mark.parametrize(("n_cases", "least"), [(45, 0.06), (77, 0.06), (100, 0.01), (1000, 0.06)])
def test_a_floor_fails_in_at_most_a_tenth_of_samples_and_is_not_needlessly_strict(score, n_cases, least):
    samples = torch.sigmoid(torch.randn(1000, n_cases, generator=torch.Generator().manual_seed(0)).double())
    thresholds = torch.tensor([safe_threshold(Floor(score, 0.95), sample) for sample in samples])
    below = norm.cdf(thresholds.logit())
    assert least < np.mean((1 - below if score == "sensitivity" else below) < 0.95) < 0.125


def test_a_unit_counts_once_towards_a_floor_and_ties_stay_on_the_safe_side():
    problem, _ = four_tests(require={"sensitivity": 0.5})
    chances = torch.tensor([0.3, 0.3, 0.4, 0.5, *[0.9] * 20])
    both = torch.stack([1 - chances, chances], 1)
    rows = SimpleNamespace(labels=torch.ones(24, dtype=torch.int64), units=torch.arange(24).clamp(max=4))
    assert choose_decision(problem, rows, both).of(problem, both * (1 - 1e-6)).all()
    rows.units = None
    assert choose_decision(problem, rows, both).threshold == pytest.approx(0.9, abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"always": "x9"}, "unknown test 'x9'"),
        ({"requires": {"x0": "x1", "x1": "x0"}}, "'x.' requires 'x.' requires 'x.', so none can come first"),
        ({"requires": {"x0": "x0"}}, "'x0' requires 'x0'"),
        ({"delayed": "x0", "known": "x0"}, "'x0' is known from the start"),
        ({"always": ["x0", "x1"], "horizon": 1}, "1 cannot pay for the tests under 'always', which cost 2"),
    ],
)
def test_rules_that_cannot_be_kept_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        four_tests(**keys)
