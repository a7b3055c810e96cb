import math
from itertools import product

import numpy as np
import pytest

from afaray.errors import InputError
from afaray.exact import FiniteProblem
from tests.exact.brute_force import subsets

XOR = {"values": [[0, 0], [0, 1], [1, 0], [1, 1]], "labels": [0, 1, 1, 0]}


def parity(n_actions, **terms):
    values = np.array(list(product([0, 1], repeat=n_actions)))
    return FiniteProblem(values, values.sum(1) % 2, alpha=0.01, **terms)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [0, 1, 2, 3]}, r"values must have shape \[outcomes, actions\], not \[4\]"),
        ({"values": [[], [], [], []]}, r"not \[4, 0\]"),
        ({"values": [[0, 0], [1]]}, "values must be an array of numbers"),
        ({"values": [["a"]] * 4}, "values must be an array of numbers"),
        ({"values": [[math.nan]] * 4}, "values must be finite"),
        ({"labels": [0, 1]}, r"labels must have shape \[outcomes\] = \[4\], not \[2\]"),
        ({"labels": [0, 1, 1, -1]}, "labels must be class numbers .* not -1"),
        ({"labels": [0, 1, 1, 0.5]}, "labels must be class numbers .* not 0.5"),
        ({"probabilities": [0.3] * 4}, "probabilities must sum to 1, not 1.2"),
        ({"probabilities": [1.5, -0.5, 0, 0]}, "probabilities must be at least 0, not -0.5"),
        ({"probabilities": [1]}, "probabilities must have shape"),
        ({"prices": [1, 0]}, "prices must be above zero, but action 1 costs 0"),
        ({"prices": [1, math.inf]}, "prices must be finite"),
        ({"prices": [1, 1, 1]}, r"prices must have shape \[actions\] = \[2\]"),
        ({"budget": -1}, "budget must be a finite number of at least 0"),
        ({"budget": "2"}, "budget must be"),
        ({"alpha": math.nan}, "alpha must be"),
        ({"search_limit": None}, "search_limit must be"),
        ({"loss": "zero-one"}, "Did you mean 'zero_one'"),
        ({"loss": [[0, 1]]}, "loss must have shape"),
        ({"loss": [[0, -1], [1, 0]]}, "loss must be at least 0"),
        ({"missingness": "mcar"}, "missingness must be a function"),
        ({"missingness": lambda x: 0.5}, "outcome 0 must map blocked actions to probabilities"),
        ({"missingness": lambda x: {(): 1 - x[0] / 2}}, "missingness at outcome 2 must sum to 1, not 0.5"),
        ({"missingness": lambda x: {(2,): 1}}, "names action 2, but the actions are 0 to 1"),
        ({"missingness": lambda x: {1: 1}}, "must be a collection of action numbers"),
        ({"missingness": lambda x: {(0, 0): 1}}, "not a flag for each action"),
    ],
)
def test_a_bad_problem_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        FiniteProblem(**XOR | change)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda problem: problem.state({0: 2}), "impossible state: no outcome shows {0: 2}"),
        (lambda problem: problem.state({0: 0, 1: 0}), "costs 2, and the budget is 1"),
        (lambda problem: problem.state({1: 0}, blocked=[1]), "action 1 is both seen and blocked"),
        (lambda problem: problem.state({0: 0}).with_blocked([0]), "action 0 is both seen and blocked"),
        (lambda problem: problem.state(blocked=[0]), r"never blocks exactly \[0\]\."),
        (lambda problem: problem.state({0: 1}, blocked=[1]), r"never blocks exactly \[1\] where {0: 1} is seen"),
        (lambda problem: problem.state({-1: 0}), "seen names action -1"),
        (lambda problem: problem.state({0: "a"}), "the values in seen must be"),
        (lambda problem: problem.state([0]), "seen must map actions to their values"),
        (lambda problem: problem.state(blocked=[False, True]), "blocked names action False"),
        (lambda problem: problem.state().value(-1), "steps must be a whole number"),
        (lambda problem: problem.state().action_values(1.5), "steps must be a whole number"),
        (lambda problem: problem.state().cost_to_certainty("gredy"), "Did you mean 'greedy'"),
        (
            lambda problem: problem.state(blocked=[1]).cost_to_certainty("greedy"),
            "no policy can make the label certain",
        ),
    ],
)
def test_a_bad_question_is_refused(question, message):
    problem = FiniteProblem(**XOR, budget=1, missingness=lambda x: {(1,): 1} if x[0] == 0 else {(): 1})
    with pytest.raises(InputError, match=message):
        question(problem)


@pytest.mark.parametrize(
    ("build", "size"),
    [
        (lambda: parity(13), "8,192 outcomes, 13 actions and 2 classes"),
        (lambda: FiniteProblem(np.eye(200), [0] * 200), "200 outcomes, 200 actions"),
        (lambda: FiniteProblem([[0], [1]], [0, 10**9]), "1,000,000,001 classes"),
        (lambda: FiniteProblem(np.arange(20_000).reshape(1000, 20), np.arange(1000) % 64), "20,000 values"),
        (lambda: parity(10, missingness=lambda x: dict.fromkeys(subsets(range(10)), 2**-10)), "1,024 masks"),
    ],
)
def test_a_table_that_is_too_large_is_refused_with_its_size(build, size):
    with pytest.raises(InputError, match=f"too large to enumerate: .*{size}"):
        build()


@pytest.mark.slow
def test_a_search_that_is_too_large_ends_at_the_default_limit():
    with pytest.raises(InputError, match=r"4,096 outcomes, 12 actions and 2 classes, .* more than 50,000 states"):
        parity(12).state().value()


@pytest.mark.parametrize("policy", ["optimal", "greedy"])
def test_the_limit_also_holds_for_costs_and_counts_each_question_afresh(policy):
    state = parity(8, search_limit=300).state()
    with pytest.raises(InputError, match="more than 300 states"):
        state.cost_to_certainty(policy)
    assert [state.value(2) for _ in range(30)] == [-0.5] * 30


def test_later_changes_to_the_callers_arrays_do_not_reach_the_problem():
    values, prices = np.array(XOR["values"], dtype=float), np.ones(2)
    problem = FiniteProblem(values, XOR["labels"], prices=prices, budget=2)
    values[:], prices[:] = 0, 9
    assert problem.state({0: 1}).value() == 0
