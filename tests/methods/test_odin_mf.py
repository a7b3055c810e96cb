import pytest
import torch

from afaray.methods.odin_mf import OdinMf
from afaray.problem import Budget
from afaray.rl.agent import BELIEF_SCALE
from tests.rl.cases import optimal_share, purchases, random_rollout, spends, walks


def test_it_finds_the_optimal_policy_where_greed_fails():
    assert optimal_share(OdinMf(steps=200, batch_size=128)) == 1


@pytest.mark.slow
def test_spend_falls_as_alpha_rises():
    much, some, little = spends(OdinMf(steps=120, batch_size=128), [0.005, 0.05, 0.3])
    assert much > some + 1 > little + 2


@pytest.mark.parametrize("reward", ["thesis", "cumulative"])
def test_as_published_a_purchase_earns_the_probability_of_the_truth_less_its_charge(reward):
    agent, rollout = random_rollout(OdinMf(reward=reward), Budget(None, 0.025))
    bought = {decision: rest for decision, *rest in purchases(agent, rollout)}
    expected = torch.zeros(len(rollout))
    for walk in walks(rollout):
        spent = 0.0
        for decision in filter(bought.__contains__, walk):
            label, price, _, after = bought[decision]
            spent += price
            expected[decision] = after[label] - 0.1 * (spent if reward == "cumulative" else price)
    torch.testing.assert_close(agent.rewards(rollout), expected)


def test_under_an_alpha_a_purchase_earns_the_rise_in_that_probability_less_its_price():
    agent, rollout = random_rollout(OdinMf(), Budget(None, 0.025), stops=True)
    expected = torch.zeros(len(rollout))
    for decision, label, price, before, after in purchases(agent, rollout):
        expected[decision] = after[label] - before[label] - 0.1 * price
    torch.testing.assert_close(agent.rewards(rollout), expected)


def test_under_a_hard_budget_a_prediction_that_never_changes_earns_the_same_whatever_is_bought():
    agent, rollout = random_rollout(OdinMf(), Budget(9))
    agent.reach.fill_(9 / 4)
    rollout.states[:, -2:] = BELIEF_SCALE / 2
    assert len({len(walk) for walk in walks(rollout)}) > 1
    assert [float(agent.rewards(rollout)[walk].sum()) for walk in walks(rollout)] == pytest.approx([9 / 8] * 30)
