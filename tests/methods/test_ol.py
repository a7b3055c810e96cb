import pytest
import torch

from afaray.methods.ol import Ol
from afaray.methods.ol_mask import OlMask
from afaray.problem import Budget
from tests.rl.cases import noisy_copies, optimal_share, purchases, random_rollout, spends

both = pytest.mark.parametrize("cls", [Ol, OlMask], ids=lambda cls: cls.name)


@both
def test_it_finds_the_optimal_policy_where_greed_fails(cls):
    assert optimal_share(cls(steps=200, batch_size=64)) == 1


@both
@pytest.mark.slow
def test_spend_falls_as_alpha_rises(cls):
    much, some, little = spends(cls(steps=150, batch_size=128), [0.01, 0.2, 0.6])
    assert much > some + 1 > little + 2


def test_a_purchase_earns_the_change_of_confidence_less_alpha_times_its_price():
    agent, rollout = random_rollout(Ol(dropout=0.0), Budget(None, 0.025))
    expected = torch.zeros(len(rollout))
    for decision, _, price, before, after in purchases(agent, rollout):
        expected[decision] = (after - before).abs().sum() - 0.1 * price
    torch.testing.assert_close(agent.rewards(rollout), expected)


def test_confidence_is_the_mean_prediction_under_dropout():
    torch.manual_seed(0)
    network = Ol(dropout=0.5, hidden=[4, 4]).agent(noisy_copies().problem).classifier.requires_grad_(False)
    inputs = 20 * torch.randn(5, 12)
    plain = network.train()(inputs.repeat(4000, 1)).softmax(1).view(4000, 5, 2).mean(0)
    torch.testing.assert_close(network.confidence(inputs, 4000), plain, atol=0.02, rtol=0)


@both
def test_only_ol_mask_tells_a_mean_value_from_a_hidden_one(cls):
    agent = cls().agent(noisy_copies().problem)
    hidden, mean = (agent.encoder.masked(torch.zeros(1, 6), torch.full((1, 6), held)) for held in (False, True))
    first, second = (agent.estimates(agent.states(inputs, torch.zeros(1))) for inputs in (hidden, mean))
    assert [torch.equal(*pair) for pair in zip(first, second, strict=True)] == [cls is Ol] * 2


def test_the_values_send_no_gradient_into_the_classifier():
    agent = Ol().agent(noisy_copies().problem)
    agent.estimates(torch.ones(3, 13))[0].sum().backward()
    assert all(parameter.grad is None for parameter in agent.classifier.parameters())
    assert all(parameter.grad is not None for parameter in agent.layers.parameters())
