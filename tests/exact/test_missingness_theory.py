"""Example 4.1, Lemma 4.1 and Propositions 4.1 to 4.3."""

import numpy as np
import pytest
from hypothesis import given
from pytest import approx

from afaray.exact import STOP
from analysis.noisy_xor import X1, X2, X3, noisy_xor
from tests.exact import brute_force as brute
from tests.exact.brute_force import random_blocked, random_case, random_masks, random_seen, randoms, subsets


def belief_given_that_it_is_blocked(problem, seen, action):
    """Whatever else is blocked."""
    masks = [mask for mask in problem.masks() if action in mask and not {*mask} & {*seen}]
    states = [problem.state(seen, blocked=mask) for mask in masks]
    return np.average([state.belief() for state in states], 0, [state.probability() for state in states])


def optimal_purchases(problem, case, seen, steps):
    """Every action that the evaluation problem's optimal policy can buy, always taking the first of a tie."""
    action = min(problem.state(seen).optimal_policy(steps))
    if action == STOP:
        return set()
    values = brute.answers(case.rows(seen), action)
    return {action}.union(*(optimal_purchases(problem, case, {**seen, action: value}, steps - 1) for value in values))


@pytest.mark.parametrize(("rule", "x1_accuracy", "best"), [("mcar", 0.5, X3), ("mar", 0.5, X3), ("mnar", 0.75, X1)])
def test_example_4_1(rule, x1_accuracy, best):
    problem = noisy_xor(rule)
    blocked = problem.state(blocked=[X2])
    assert problem.masks() == approx({(): 0.5, (X2,): 0.5})
    assert blocked.action_values() == approx({STOP: -0.5, X1: x1_accuracy - 1, X3: -0.49})
    assert blocked.optimal_policy() == {best: 1}
    assert problem.state().action_values() == approx({STOP: -0.5, X1: 0, X2: 0, X3: -0.49})
    assert problem.state().greedy_policy() == {X3: 1}


@given(randoms)
def test_lemma_4_1_blocking_that_the_seen_values_explain_leaves_the_belief(random):
    case = random_case(random)
    chance_by_seen_value = random.uniform(0.1, 0.9, 3)
    for x in case.rule:
        # Action 1 goes missing because of action 0; the others for any reason, hidden values included.
        chance = chance_by_seen_value[x[0]]
        case.rule[x] = {(1, *mask): chance * p for mask, p in random_masks(random, [2, 3]).items()}
        case.rule[x] |= {mask: (1 - chance) * p for mask, p in random_masks(random, [2, 3]).items()}
    problem = case.problem()
    for value in {x[0] for x in case.rule}:
        assert belief_given_that_it_is_blocked(problem, {0: value}, 1) == approx(problem.state({0: value}).belief())


@pytest.mark.parametrize(
    ("rule", "seen", "shift"), [("mar", {X1: 0}, 0), ("mar", {}, 0.25), ("mnar", {X1: 0}, 0.25), ("mcar", {}, 0)]
)
def test_lemma_4_1_needs_the_cause_of_the_blocking_to_be_seen(rule, seen, shift):
    problem = noisy_xor(rule)
    difference = belief_given_that_it_is_blocked(problem, seen, X2) - problem.state(seen).belief()
    assert abs(difference).sum() / 2 == approx(shift)


@given(randoms)
def test_proposition_4_1_a_policy_of_the_observed_state_is_as_good_as_any_of_the_history(random):
    case = random_case(random, n_actions=3, n_values=2)
    problem = case.problem()

    def played(x, y, seen, blocked):
        """The reward on one hidden row. The policy is told only what is seen and what is blocked."""
        state = problem.state(seen, blocked=blocked)
        action = max(state.optimal_policy())
        if action == STOP:
            return -brute.stop_loss(case.rows(seen, blocked), case.loss)
        return played(x, y, {**seen, action: x[action]}, blocked) - case.alpha * case.prices[action]

    for blocked in {(), random_blocked(random, case, {})}:
        rows = case.rows({}, blocked)
        best_tree = max(brute.rewards_of_all_policies(case, rows, (), blocked))
        assert sum(p * played(x, y, {}, blocked) for x, y, p in rows) / brute.mass(rows) == approx(best_tree)
        assert problem.state(blocked=blocked).value() == approx(best_tree)


@given(randoms)
def test_proposition_4_2_one_step_values_agree_when_the_mask_tells_nothing_new(random):
    case = random_case(random)
    masks_by_seen_value = [random_masks(random, [1, 2, 3]) for _ in range(3)]
    case.rule = {x: masks_by_seen_value[x[0]] for x in case.rule}
    problem, seen = case.problem(), {0: case.outcomes[0][0][0]}
    evaluation = problem.state(seen).action_values(1)
    for blocked in subsets([1, 2, 3]):
        common = {action: value for action, value in evaluation.items() if action not in blocked}
        assert problem.state(seen, blocked=blocked).action_values(1) == approx(common)


def test_proposition_4_2_holds_neither_for_two_steps_nor_under_mnar():
    mcar, mnar = noisy_xor("mcar"), noisy_xor("mnar")
    assert [mcar.state().action_values(steps)[X1] for steps in (1, 2)] == approx([-0.5, 0])
    assert [mcar.state(blocked=[X2]).action_values(steps)[X1] for steps in (1, 2)] == approx([-0.5, -0.5])
    assert mnar.state(blocked=[X2]).action_values(1)[X1] == approx(-0.25)


@given(randoms)
def test_proposition_4_3_at_one_belief_blocking_never_helps(random):
    case = random_case(random)
    seen = random_seen(random, case)
    blocked, problem = random_blocked(random, case, seen), case.problem()
    for belief in (problem.state(seen), problem.state(seen, blocked=blocked)):
        for steps in (2, 3, 4):
            assert belief.with_blocked(blocked).value(steps) <= belief.with_blocked([]).value(steps) + 1e-12


@given(randoms)
def test_proposition_4_3_blocking_what_an_optimal_policy_never_buys_costs_nothing(random):
    case = random_case(random, n_actions=6)
    problem = case.problem()
    unused = {*case.actions} - optimal_purchases(problem, case, {}, 2)
    assert problem.state().with_blocked(unused).value(2) == approx(problem.state().value(2))


def test_proposition_4_3_can_be_strict():
    state = noisy_xor("mcar").state()
    assert (state.with_blocked([X2]).value(2), state.value(2)) == approx((-0.49, 0))


def test_under_mnar_training_can_score_higher_because_its_belief_differs():
    problem = noisy_xor("mnar", budget=1)
    training = problem.state(blocked=[X2])
    assert (training.value(2), problem.state().value(2)) == approx((-0.25, -0.5))
    assert training.with_blocked([]).value(2) == approx(-0.25)
    assert problem.state().with_blocked([X2]).value(2) == approx(-0.5)
