import pytest
import torch

from afaray.methods.odin_mf import OdinMf
from afaray.problem import Budget
from tests.rl.cases import optimal_share, purchases, random_rollout, spends, walks


def test_it_finds_the_optimal_policy_where_greed_fails():
    assert optimal_share(OdinMf(steps=200, batch_size=128)) == 1


@pytest.mark.slow
def test_spend_falls_as_alpha_rises():
    much, some, little = spends(OdinMf(steps=120, batch_size=128), [0.05, 0.2, 0.5])
    assert much > some + 1 > little + 2


@pytest.mark.parametrize("reward", ["thesis", "cumulative"])
def test_a_purchase_earns_the_probability_of_the_truth_less_its_charge(reward):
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
