"""Protocol rules 1 to 4."""

from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from afaray.errors import ProtocolError
from afaray.methods.random import RandomPolicy
from afaray.methods.shared.fixed_order import Ranked
from afaray.problem import STOP, Budget, Prices, play
from afaray.problem.predictions import step_grid
from tests.problems import table


class Scripted:
    """Gives every row the same answers, one for each call, and remembers what it was shown."""

    def __init__(self, *answers):
        self.answers, self.shown = list(answers), []

    def act(self, observation):
        self.shown.append(observation)
        answer = torch.tensor(self.answers.pop(0))
        return answer.expand(len(observation), *answer.shape)


def setting(n_columns=4, n_rows=20, **options):
    dataset = table(np.arange(n_rows * n_columns).reshape(n_rows, -1), np.arange(n_rows) % 2, **options)
    return dataset.problem, dataset.split(0).test


def test_a_group_reveals_its_columns_and_costs_their_sum():
    problem, rows = setting(groups={"pair": ["x1", "x3"]}, costs={"x0": 1, "x1": 2, "x2": 4, "x3": 8})
    policy = Scripted(1, STOP)
    played = play(policy, problem, rows, Budget(alpha=0.1), 0)
    assert problem.actions == ("x0", "pair", "x2")
    assert played.total_costs[0].tolist() == [0, 10]
    assert policy.shown[1].mask[0].tolist() == [False, True, False, True]
    assert torch.equal(policy.shown[1].values[:, [1, 3]], rows.values[:, [1, 3]])


@pytest.mark.parametrize(
    ("options", "price"),
    [({"group_cost": "mean"}, 2.0), ({"costs": {"pair": 7}}, 7.0), ({}, 4.0)],
)
def test_a_group_may_cost_the_mean_or_its_own_price(options, price):
    problem, _ = setting(**{"groups": {"pair": ["x0", "x1"]}, "costs": {"x0": 3}, "default_cost": 1, **options})
    assert problem.prices.full[0] == price


def test_a_price_may_depend_on_what_the_row_has_bought():
    problem, rows = setting(n_columns=3)
    full, discounted = torch.tensor([[5.0, 5.0, 5.0], [2.0, 2.0, 2.0]], dtype=torch.float64)
    problem = replace(problem, prices=Prices(full, discounted, torch.tensor([[True, True, False]])))
    policy = Scripted(0, 1)
    played = play(policy, problem, rows, Budget(7), 0)
    assert policy.shown[1].prices[0, 1:].tolist() == [2, 5]
    assert policy.shown[1].legal[0].tolist() == [False, True, False]
    assert played.total_costs[0].tolist() == [0, 5, 7]


def test_rounding_does_not_cost_a_purchase_but_a_real_excess_does():
    problem, rows = setting(default_cost=0.1)
    assert 0.1 + 0.1 + 0.1 > 0.3
    assert play(RandomPolicy(), problem, rows, Budget(0.3), 0).lengths.unique().tolist() == [3]
    assert play(RandomPolicy(), problem, rows, Budget(0.3 * (1 - 1e-8)), 0).lengths.unique().tolist() == [2]


def test_a_request_over_the_budget_counts_as_stop():
    problem, rows = setting(costs={"x1": 5}, default_cost=1)
    assert play(Scripted(0, 1), problem, rows, Budget(3), 0).actions[0].tolist() == [0]
    assert play(Scripted([0, 1, 2]), problem, rows, Budget(3), 0).actions[0].tolist() == [0]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ((0, 0), "'x0', which row .* already holds"),
        (([1, 1],), "already holds"),
        ((4,), "action 4"),
        ((-2,), "action -2"),
        ((0.0,), "integer tensor"),
        ((STOP,), "STOP under a hard budget"),
        ((3,), "'x3', which row .* cannot buy"),
    ],
)
def test_any_other_illegal_request_is_an_error(answers, message):
    problem, rows = setting()
    rows = rows.block(torch.tensor([False, False, False, True]).expand(len(rows), -1), problem.unmasker)
    with pytest.raises(ProtocolError, match=message):
        play(Scripted(*answers), problem, rows, Budget(3), 0)


def test_each_action_of_a_list_is_a_step():
    problem, rows = setting()
    played = play(Scripted([2, 0, STOP, 1], [3], [STOP, 1]), problem, rows, Budget(alpha=0.1), 0)
    assert played.actions[0].tolist() == [2, 0, 3]
    assert played.total_costs[0].tolist() == [0, 1, 2, 3]


@given(st.lists(st.floats(0.1, 5), min_size=4, max_size=4), st.floats(0.05, 15), st.integers(0, 99))
def test_under_a_hard_budget_a_row_buys_until_nothing_is_legal(prices, limit, seed):
    problem, rows = setting(costs={f"x{column}": price for column, price in enumerate(prices)})
    blocked = torch.rand(rows.available.shape, generator=torch.Generator().manual_seed(seed)) < 0.3
    played = play(RandomPolicy(), problem, rows.block(blocked, problem.unmasker), Budget(limit), seed)
    for row in range(len(rows)):
        bought = [action for action in played.actions[row].tolist() if action != STOP]
        spent = sum(prices[action] for action in bought)
        assert len(set(bought)) == len(bought) and not blocked[row, bought].any()
        assert played.total_costs[row, -1] == pytest.approx(spent) and spent <= limit * (1 + 1e-9)
        assert all(spent + prices[a] > limit for a in range(4) if a not in bought and not blocked[row, a])


@pytest.mark.parametrize(("horizon", "length"), [(2, 2), (None, 40)])
def test_only_a_written_horizon_caps_a_soft_episode(horizon, length):
    dataset = table(np.random.default_rng(0).normal(size=(30, 40)), np.arange(30) % 2, horizon=horizon)
    played = play(RandomPolicy(), dataset.problem, dataset.split(0).test, Budget(alpha=0.0), 0)
    assert played.lengths.unique().tolist() == [length]


def test_an_observation_holds_nothing_of_the_class_or_of_unbought_values():
    problem, rows = setting(known=["x3"])
    other = replace(rows, labels=1 - rows.labels, values=rows.values * torch.tensor([1, -7, -7, 1]))
    policies = Scripted(0, STOP), Scripted(0, STOP)
    for policy, played in zip(policies, (rows, other), strict=True):
        play(policy, problem, played, Budget(alpha=0.1), 0)
    first, second = (policy.shown[1] for policy in policies)
    for field in fields(first):
        if field.name != "generator":
            torch.testing.assert_close(getattr(first, field.name), getattr(second, field.name), equal_nan=True)
    assert first.values[0].isnan().tolist() == [False, True, True, False]


def test_known_and_randomly_given_features_are_free():
    problem, rows = setting(n_columns=6, n_rows=200, known=["x0"], known_at_random=2)
    policy = Scripted(STOP)
    play(policy, problem, rows, Budget(alpha=0.1), 0)
    shown = policy.shown[0]
    assert shown.mask[:, 0].all() and (shown.mask.sum(1) == 3).all() and not shown.spent.any()
    assert len(shown.bought.unique(dim=0)) > 5
    assert torch.equal(shown.legal, ~shown.bought)


def test_the_grid_has_every_step_up_to_64_then_thins_out_to_the_last():
    assert step_grid(3).tolist() == [0, 1, 2, 3]
    grid = step_grid(784).tolist()
    assert grid[:65] == list(range(65)) and grid[-1] == 784 and len(grid) < 100 and grid == sorted(set(grid))


@given(st.integers(0, 10_000))
def test_a_list_is_bought_as_its_actions_would_be_one_by_one(seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random((30, 6)) < 0.2, np.nan, 1.0)
    dataset = table(values, np.arange(30) % 2, empty="block")
    full = torch.tensor(random.uniform(1, 3, 6))
    prices = Prices(full, full - 0.5, torch.tensor([[1, 1, 0, 1, 0, 0], [0, 0, 1, 0, 0, 1]]).bool())
    problem, rows = replace(dataset.problem, prices=prices), dataset.split(0).train
    ranking, budget = torch.tensor(random.permutation(6)), Budget(random.uniform(3, 12))

    class OneByOne:
        def act(self, observation):
            return ranking[observation.legal[:, ranking].byte().argmax(1)]

    listed, single = (play(policy, problem, rows, budget, 0) for policy in (Ranked(ranking), OneByOne()))
    assert torch.equal(listed.actions, single.actions) and torch.equal(listed.total_costs, single.total_costs)
