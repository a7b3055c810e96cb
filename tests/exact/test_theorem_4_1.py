"""Noiseless CUBE-NM: the figures, and each step of the explanation in docs/theory.md."""

import math

import numpy as np
import pytest
from pytest import approx

from afaray.data.cube import CubeNmNoiseless
from afaray.exact import FiniteProblem
from analysis.theorem_4_1 import CONTEXT, cube_nm


def action(block, column):
    return 1 + 10 * block + column


def blank_stages(contexts, columns):
    return {action(block, column): 0.5 for column in columns for block in range(contexts)}


def entropy(p):
    return -p * math.log(p) - (1 - p) * math.log(1 - p)


def test_the_outcomes_are_those_of_the_generator():
    labels = np.arange(400) % 8
    drawn = CubeNmNoiseless(contexts=3).values(labels, np.random.default_rng(0))
    rows = np.column_stack([drawn[:, :3].argmax(1), drawn[:, 3:], labels])
    assert np.array_equal(np.unique(rows, axis=0), np.unique(np.column_stack(cube_nm(3)), axis=0))


@pytest.mark.parametrize(
    ("contexts", "optimal", "greedy"),
    [
        (1, (2.25, 1, 3), (2.4375, 1, 4)),
        (2, (3.25, 2, 4), (4.0625, 1, 8)),
        (3, (3.25, 2, 4), (5.6875, 1, 12)),
        (4, (3.25, 2, 4), (7.3125, 1, 16)),
        (5, (3.25, 2, 4), (8.7625, 1, 19)),
    ],
)
def test_costs(contexts, optimal, greedy):
    state = FiniteProblem(*cube_nm(contexts)).state()
    assert state.cost_to_certainty("optimal") == approx(optimal)
    assert state.cost_to_certainty("greedy") == approx(greedy)


def test_only_the_optimal_policy_starts_with_the_context():
    state = FiniteProblem(*cube_nm(5), alpha=0.01).state()
    assert state.optimal_policy() == {CONTEXT: 1}
    assert state.value() == approx(-0.0325)
    assert state.information()[CONTEXT] == 0
    assert state.greedy_policy().keys() == blank_stages(5, [3, 4, 5, 6]).keys()


def test_all_action_values_of_five_contexts_are_within_the_default_limit():
    values = FiniteProblem(*cube_nm(5), budget=4).state().action_values()
    assert len(values) == 52
    assert [action for action, value in values.items() if value == 0] == [CONTEXT]


@pytest.mark.parametrize(("contexts", "chance"), [(2, 0), (3, 0), (4, 0), (5, 1 / 5)])
def test_how_often_greedy_buys_the_context(contexts, chance):
    # A surcharge too small to break a tie shows in the expected cost in proportion to how often it is paid.
    surcharge, plain = 2**-32, np.ones(1 + 10 * contexts)
    dearer = plain + surcharge * (np.arange(len(plain)) == CONTEXT)
    states = [FiniteProblem(*cube_nm(contexts), prices=prices).state() for prices in (plain, dearer)]
    without, with_surcharge = (state.cost_to_certainty("greedy").expected for state in states)
    assert (with_surcharge - without) / surcharge == approx(chance, abs=1e-4)


@pytest.mark.parametrize("contexts", range(1, 5))
def test_greedy_can_buy_four_whole_stages(contexts):
    values, labels = cube_nm(contexts)
    problem, seen = FiniteProblem(values, labels), {}
    for purchase in blank_stages(contexts, [4, 1, 5, 6]):
        assert len({*labels[problem.state(seen).belief() > 0]}) > 1
        assert purchase in problem.state(seen).greedy_policy()
        seen[purchase] = 0.5
    assert {*labels[problem.state(seen).belief() > 0]} == {7}


@pytest.mark.parametrize(("stages", "last_column"), [([3, 6], 0), ([4, 1, 5], 6)])
def test_with_five_contexts_greedy_buys_the_context_in_its_last_stage(stages, last_column):
    problem = FiniteProblem(*cube_nm(5))
    state = problem.state(blank_stages(5, stages) | blank_stages(2, [last_column]))
    assert state.information()[CONTEXT] == approx(entropy(3 / 8) - 6 / 8 * math.log(2))
    assert state.information()[action(2, last_column)] == approx(entropy(3 / 8) - 7 / 8 * entropy(2 / 7))
    assert state.greedy_policy() == {CONTEXT: 1}

    as_played, as_proved = state.cost_to_certainty("greedy"), state.with_blocked([CONTEXT]).cost_to_certainty("greedy")
    assert (as_played.expected, as_proved.expected, state.probability()) == approx((14 / 8, 21 / 8, 1 / 5))
    assert state.probability() * (as_proved.expected - as_played.expected) == approx(8.9375 - 8.7625)
    assert (as_played.worst, as_proved.worst) == (2, 3)


@pytest.mark.parametrize(("contexts", "in_first_stage"), [(7, False), (8, True)])
def test_with_eight_contexts_greedy_buys_the_context_in_its_first_stage(contexts, in_first_stage):
    problem = FiniteProblem(*cube_nm(contexts))
    policies = [problem.state(blank_stages(tested, [3])).greedy_policy() for tested in range(contexts)]
    assert ({CONTEXT: 1} in policies) == in_first_stage
