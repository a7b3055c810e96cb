import math
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx

import afaray.problem
from afaray.exact import STOP, FiniteProblem
from afaray.problem.budget import within
from tests.exact import brute_force as brute
from tests.exact.brute_force import random_blocked, random_case, random_seen, randoms

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def uniform(actions):
    return {action: 1 / len(actions) for action in actions}


@settings(max_examples=150)
@given(randoms)
def test_values_and_optimal_policy_match_brute_force(random):
    case = random_case(random, n_actions=5)
    seen = random_seen(random, case)
    blocked = random_blocked(random, case, seen) if random.random() < 0.5 else None
    state = case.problem().state(seen, blocked=blocked)
    for steps in (0, 1, 2, 3, None):
        expected = brute.action_values(
            case, case.rows(seen, blocked), tuple(seen), blocked, 5 if steps is None else steps
        )
        assert state.action_values(steps) == approx(expected, abs=1e-12)
        assert state.value(steps) == approx(max(expected.values()), abs=1e-12)
        assert state.optimal_policy(steps) == uniform(brute.highest(expected))


@given(randoms)
def test_information_and_greedy_policy_match_brute_force(random):
    case = random_case(random)
    seen = random_seen(random, case)
    for blocked in (None, random_blocked(random, case, seen)):
        state, rows = case.problem().state(seen, blocked=blocked), case.rows(seen, blocked)
        expected = {action: brute.information(rows, action) for action in case.legal(seen, blocked)}
        best = brute.highest({action: nats / case.prices[action] for action, nats in expected.items()})
        assert state.information() == approx(expected, abs=1e-12)
        assert state.greedy_policy() == uniform(best or [STOP])
        assert state.probability() == approx(brute.mass(rows))


@pytest.mark.parametrize("policy", ["optimal", "greedy"])
@settings(max_examples=80)
@given(randoms)
def test_cost_to_certainty_matches_brute_force(policy, random):
    case = random_case(random, n_actions=5, n_values=int(random.integers(2, 4)), label_is_certain=True)
    seen = random_seen(random, case)
    for blocked in (None, ()):
        expected = brute.cost_to_certainty(case.prices, case.rows(seen, blocked), {*case.actions} - {*seen}, policy)
        assert case.problem().state(seen, blocked=blocked).cost_to_certainty(policy) == approx(expected)


def test_greedy_may_buy_a_constant_when_nothing_is_informative():
    state = FiniteProblem([[*x, 7] for x in XOR[0]], XOR[1], prices=[1, 1, 6]).state()
    assert state.information() == {0: 0, 1: 0, 2: 0}
    assert state.greedy_policy() == uniform([0, 1, 2])
    assert state.cost_to_certainty("greedy") == approx((2 + 6 / 3, 2, 8))
    assert state.cost_to_certainty("optimal") == (2, 2, 2)


def test_greedy_remembers_which_of_two_copies_it_bought():
    # Either copy of the first bit leads to the same outcomes, but leaves a different price to be wasted.
    rows = [((a, a, b, c), a ^ b ^ c, 1 / 8) for a, b, c in product([0, 1], repeat=3)]
    prices = [1, 6, 1, 1]
    state = FiniteProblem(*zip(*rows, strict=True), prices=prices).state()
    assert state.cost_to_certainty("greedy") == approx(brute.cost_to_certainty(prices, rows, {0, 1, 2, 3}, "greedy"))


def test_many_constant_actions_neither_multiply_the_states_nor_overflow_the_stack():
    state = FiniteProblem([x + [0] * 126 for x in XOR[0]], XOR[1]).state()
    # Each constant comes before both inputs in one order of three.
    assert state.cost_to_certainty("greedy") == approx((2 + 126 / 3, 2, 128))


def test_the_deepest_search_fits_on_the_stack():
    # The last outcome is recognised only by buying all 128 actions.
    assert FiniteProblem(np.eye(129)[:, :128], [0] * 128 + [1]).state().value() == 0


def test_values_by_hand():
    state = FiniteProblem(*XOR, prices=[1, 2], alpha=0.1, loss="log").state()
    assert state.action_values(0) == approx({STOP: -math.log(2)})
    assert state.action_values(1) == approx({STOP: -math.log(2), 0: -math.log(2) - 0.1, 1: -math.log(2) - 0.2})
    assert state.action_values(2) == approx({STOP: -math.log(2), 0: -0.3, 1: -0.3})
    assert state.optimal_policy(1) == {STOP: 1}


def test_error_costs_are_indexed_by_true_then_predicted_class():
    assert FiniteProblem([[0], [0]], [0, 1], [0.8, 0.2], loss=[[0, 1], [10, 0]]).state().value() == approx(-0.8)


def test_a_row_with_nothing_available_stops():
    state = FiniteProblem(*XOR, missingness=lambda x: {(0, 1): 1}).state(blocked=[0, 1])
    assert state.action_values() == {STOP: -0.5}
    assert state.optimal_policy() == state.greedy_policy() == {STOP: 1}


def test_outcomes_of_probability_zero_leave_no_doubt():
    state = FiniteProblem([[0], [0], [1]], [0, 1, 1], [0.5, 0, 0.5], loss="log").state()
    assert state.value() == 0
    assert state.cost_to_certainty("greedy") == (1, 1, 1)


def test_masks_are_averaged_over_outcomes():
    problem = FiniteProblem(*XOR, [0.1, 0.2, 0.3, 0.4], missingness=lambda x: {(1,): x[0], (): 1 - x[0], (0,): 0})
    assert problem.masks() == approx({(): 0.3, (1,): 0.7})


def test_free_purchases_need_no_search_past_the_irreducible_loss():
    values = np.array(list(product([0, 1], repeat=10)))
    parity = values.sum(1) % 2
    probabilities = np.repeat([0.9, 0.1], 1024) / 1024
    problem = FiniteProblem(np.vstack([values, values]), np.r_[parity, 1 - parity], probabilities, search_limit=2000)
    assert problem.state().value() == approx(-0.1)


@pytest.mark.parametrize("budget", [0.3, 0.3 * (1 - 5e-10), 0.3 * (1 - 2e-9)])
def test_the_budget_rounds_as_in_the_episode_loop(budget):
    value = FiniteProblem(*XOR, prices=[0.1, 0.2], budget=budget).state().value()
    assert value == (0 if within(0.1 + 0.2, budget) else -0.5)


def test_stop_is_that_of_the_episode_loop():
    assert afaray.problem.STOP == STOP


def test_importing_it_loads_neither_torch_nor_ray():
    code = "import sys, afaray.exact; print({'torch', 'ray'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
