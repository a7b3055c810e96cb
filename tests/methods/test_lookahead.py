import itertools
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from afaray.exact import FiniteProblem
from afaray.methods.fitting import fit_method
from afaray.methods.lookahead.method import Lookahead
from afaray.methods.lookahead.outcomes import Outcomes
from afaray.methods.lookahead.routes import Positions, Routes
from afaray.methods.state import pack, unpack
from afaray.problem import STOP, Budget
from afaray.sweep.plan.cells import default_alphas
from tests import delayed_problems as delayed
from tests.methods.small_problems import (
    assert_buys_all_it_can,
    awkward_material,
    mean_spends,
    noisy_copies,
    observation_of,
)
from tests.problems import built_in, final_accuracy, table, training_data

pytestmark = pytest.mark.usefixtures("short_classifier_training")

# x0 says whether x1 or x2 is a good copy of the class; x3 is always a poor one.
PRICES = [1.0, 2.0, 2.0, 1.5]
ONES = np.array([[[0, 0.05, 0.5, 0.3], [1, 0.5, 0.05, 0.3]], [[0, 0.95, 0.5, 0.7], [1, 0.5, 0.95, 0.7]]])
ROWS = np.array(list(itertools.product([0, 1], repeat=4)) * 2)
LABELS = np.arange(32) // 16
CHANCES = np.where(ROWS[:, None], ONES[LABELS], 1 - ONES[LABELS]).prod(2).sum(1) / 4


def small_table(rows, **options):
    costs = {f"x{column}": price for column, price in enumerate(PRICES)}
    return table(ROWS[rows], LABELS[rows], costs=costs, **options)


def exactly(budget):
    return FiniteProblem(ROWS, LABELS, CHANCES, prices=PRICES, budget=budget.limit, alpha=budget.alpha or 0, loss="log")


def true_routes(alpha=None, **options):
    ones = torch.tensor(ONES).float().clamp(1e-7, 1 - 1e-7)
    outcomes = Outcomes(torch.full((4,), 2), torch.stack([1 - ones, ones], 3).flatten(2), torch.zeros(2, 4))
    problem = small_table(np.arange(32), **options).problem
    return problem, Routes(problem, outcomes, alpha, depth=4)


def trained(dataset, **params):
    return fit_method(Lookahead(**{"steps": 20} | params), training_data(dataset, seed=10), Budget(1))


@cache
def on_small_table():
    return trained(small_table(np.random.default_rng(0).choice(32, 4000, p=CHANCES)))


@cache
def learnt_on_small_table():
    return trained(small_table(np.random.default_rng(0).choice(32, 4000, p=CHANCES)), planner="learnt", steps=300)


def expected_loss(fitted, budget):
    """Of its purchases, by the true chances, with what they cost under an alpha."""
    exact, rows = exactly(budget), small_table(np.arange(320) % 32).split(0).train
    played = fitted.play(rows, budget)
    loss = (budget.alpha or 0) * played.total_costs[:, -1].numpy()
    for row, (values, actions) in enumerate(zip(rows.values.tolist(), played.actions.tolist(), strict=True)):
        belief = exact.state({action: values[action] for action in actions if action != STOP}).belief()
        loss[row] -= math.log(belief[int(rows.labels[row]) == LABELS].sum())
    kinds, firsts = np.unique(rows.positions.numpy() % 32, return_index=True)
    return CHANCES[kinds] @ loss[firsts]


def accuracy_and_actions(fitted, rows, budget):
    played = fitted.play(rows, budget)
    return final_accuracy(fitted.classifier(budget), fitted.problem, rows, played), played.actions


def test_information_is_the_exact_solvers():
    for seen, beliefs in (({}, [0.25] * 4), ({0: 1, 3: 1}, [0, 0.3, 0, 0.7])):
        gains = true_routes()[1].information(torch.tensor([beliefs]))[0][0]
        for action, information in exactly(Budget()).state(seen).information().items():
            assert gains[action] == pytest.approx(information, abs=1e-4)


def test_with_error_costs_information_is_the_expected_fall_in_the_weighted_loss():
    problem, routes = true_routes(error_costs=[[0, 1], [7, 0]])
    joint = torch.tensor([[CHANCES[(ROWS[:, 3] == x) & (y == LABELS)].sum() for y in (0, 1)] for x in (0, 1)]).float()
    task = problem.task
    fall = task.uncertainty(joint.sum(0)) - joint.sum(1) @ task.uncertainty(joint / joint.sum(1, keepdim=True))
    assert routes.information(torch.full((1, 4), 0.25))[0][0, 3] == pytest.approx(float(fall), abs=1e-4)


def test_a_simulated_route_is_worth_what_the_exact_solver_says():
    budget, nothing = Budget(3, 0.08), torch.zeros(1, 4, dtype=torch.bool)
    start = Positions(torch.full((1, 4), 0.25), nothing, ~nothing, torch.tensor([3.0]).double())
    draws = torch.rand(4000, 5, generator=torch.Generator().manual_seed(0))
    worth = true_routes(budget.alpha)[1].values(start.take(torch.zeros(4).long()), torch.arange(4), draws)
    exact = exactly(budget).state().action_values()
    np.testing.assert_allclose(worth[:, 1].mean(1), [exact[action] - exact[STOP] for action in range(4)], atol=0.005)


@pytest.mark.parametrize("budget", [Budget(3), Budget(2), Budget(alpha=0.1), Budget(alpha=0.2)], ids=str)
def test_it_learns_the_optimal_policy_of_a_small_problem(budget):
    assert expected_loss(on_small_table(), budget) == pytest.approx(-exactly(budget).state().value(), abs=1e-6)


@pytest.mark.parametrize("budget", [Budget(3), Budget(2), Budget(alpha=0.1)], ids=str)
def test_the_learnt_planner_comes_close_to_that_optimum(budget):
    assert expected_loss(learnt_on_small_table(), budget) < -exactly(budget).state().value() + 0.03


def test_without_planning_it_misses_the_context():
    myopic, rows = replace(on_small_table(), method=Lookahead(depth=1)), small_table(np.arange(32)).split(0).test
    assert (on_small_table().play(rows, Budget(3)).actions[:, 0] == 0).all()
    assert (myopic.play(rows, Budget(3)).actions[:, 0] != 0).all()


def test_a_row_that_lacks_the_context_or_what_it_points_to_does_without():
    fitted, rows = on_small_table(), small_table(np.arange(32)).split(0).test
    # Without the context, the three copies tell almost equally much for their price.
    for lacking, firsts in (([0], {1, 2, 3}), ([1, 2], {3}), ([3], {0})):
        blocked = torch.isin(torch.arange(4), torch.tensor(lacking)).expand(len(rows), -1)
        played = fitted.play(rows.block(blocked, fitted.problem.unmasker), Budget(3, 0.02))
        assert set(played.actions[:, 0].tolist()) <= firsts


@pytest.mark.parametrize(
    ("problem", "least"),
    [
        (lambda: delayed.parity(3, noise=6), 0.99),
        (lambda: delayed.switch(4, categorical=False, noise=3), 0.9),
        (delayed.dear_tests, 0.9),
        (delayed.two_signposts, 0.95),
        (delayed.baseline_and_reading, 0.85),
        (delayed.chequerboard, 0.85),
        (delayed.discounted_panel, 0.85),
        (lambda: delayed.switch_then_xor(noise=2), 0.8),
    ],
    ids=["parity", "dial", "dear_tests", "signposts", "baseline", "chequerboard", "discount", "switch_then_xor"],
)
def test_it_solves_problems_whose_first_purchase_pays_later(problem, least):
    dataset, limit = problem()
    assert accuracy_and_actions(trained(dataset), dataset.split(10).test, Budget(limit))[0] >= least


def test_on_noiseless_cube_nm_it_buys_the_context_first_and_then_needs_three_columns():
    dataset = built_in("cube_nm_noiseless", contexts=3)
    fitted, rows = trained(dataset), dataset.split(10).test
    accuracy, actions = accuracy_and_actions(fitted, rows, Budget(4))
    context = dataset.problem.actions.index("context")
    assert accuracy == 1 and (actions[:, 0] == context).all()
    # Money to spare is no reason to put it off.
    everything = Budget(dataset.problem.prices.total)
    assert (fitted.policy(everything).act(observation_of(dataset.problem, rows)) == context).all()


def test_with_a_useless_mixture_it_follows_the_classifier():
    dataset = noisy_copies([0.5, 0.4, 0.05, 0.5], n_rows=600)
    data, good = training_data(dataset, seed=10), trained(dataset)
    stage = unpack(good.pretrained["mixture"])
    # Swaps the chances of x0 and x2, so that the mixture takes noise for the best column.
    stage["predictive"]["chances"] = stage["predictive"]["chances"][:, [4, 5, 2, 3, 0, 1, 6, 7]]
    spoiled = replace(good, pretrained={**good.pretrained, "mixture": pack(stage)})
    fitted = fit_method(Lookahead(planner="simulating"), data, Budget(1), known=spoiled)
    accuracy, actions = accuracy_and_actions(fitted, dataset.split(10).test, Budget(1))
    assert (actions == 2).all() and accuracy > 0.9


def test_error_costs_turn_it_to_the_test_for_the_dear_class():
    labels = np.random.default_rng(0).choice(3, 1500, p=[0.45, 0.45, 0.1])
    values = np.column_stack([labels == 0, labels == 2])
    for error_costs, best in ((None, 0), ([[0, 1, 1], [1, 0, 1], [9, 9, 0]], 1)):
        dataset = table(values, labels, error_costs=error_costs)
        assert (trained(dataset).play(dataset.split(10).test, Budget(1)).actions == best).all()


def test_spend_falls_over_the_default_alphas():
    dataset = built_in("cube")
    alphas = default_alphas(Lookahead(), dataset.problem)
    spends = mean_spends(trained(dataset, depth=1), dataset.split(10).test.take(torch.arange(50)), alphas)
    assert all(more > less for more, less in itertools.pairwise(spends)) and spends[0] > 7 > 4 > spends[-1]


@pytest.mark.parametrize("planner", ["simulating", "learnt"])
def test_it_copes_with_an_awkward_table_and_keeps_a_plain_state(planner):
    data, rows = awkward_material()
    fitted = fit_method(Lookahead(planner=planner, steps=20), data, Budget(4))
    assert_buys_all_it_can(fitted, rows)
    for blob in (fitted.trained, *fitted.pretrained.values()):
        assert unpack(blob, allow_pickle=False)


def test_a_blocked_column_of_noise_costs_no_route_and_rows_do_not_steer_each_other():
    values = np.random.default_rng(0).integers(2, size=(1000, 10))
    dataset = table(values, values[:, 7:].sum(1) % 2)
    fitted, rows = trained(dataset), dataset.split(10).test
    blocked = (torch.arange(len(rows)) % 4 > 0)[:, None] & (torch.arange(10) == 1)
    rows = rows.block(blocked, dataset.problem.unmasker)
    accuracy, actions = accuracy_and_actions(fitted, rows, Budget(3))
    assert accuracy > 0.99
    some = torch.arange(len(rows)).flip(0)[::3]
    assert torch.equal(fitted.play(rows.take(some), Budget(3)).actions, actions[some])


def test_the_learnt_planner_keeps_to_the_chunks_that_its_shards_play():
    assert not learnt_on_small_table().policy(Budget(None, 0.01)).in_bulk
