from dataclasses import replace

import numpy as np
import pytest
import torch

from afaray.methods.jafa import Jafa
from afaray.methods.odin_mf import OdinMf
from afaray.problem import Budget, Prices, stream
from afaray.rl.environment import Environment
from afaray.rl.ppo import draw_choices
from afaray.rl.replay import Replay
from tests.rl.cases import at_random, noisy_copies, random_rollout, walks


@pytest.mark.parametrize(("discount", "trace_decay"), [(1.0, 1.0), (0.9, 0.75), (0.5, 0.0)])
def test_advantages_equal_the_plain_sum_of_decayed_errors(discount, trace_decay):
    _, rollout = random_rollout(OdinMf(), Budget(None, 0.1))
    rewards, values = torch.randn(2, len(rollout), generator=stream(0, "test"))
    expected = torch.full((len(rollout),), torch.nan)
    for walk in walks(rollout):
        seen = [*values[walk].tolist(), 0.0]
        errors = [float(rewards[decision]) + discount * seen[t + 1] - seen[t] for t, decision in enumerate(walk)]
        for t, decision in enumerate(walk):
            expected[decision] = sum((discount * trace_decay) ** k * error for k, error in enumerate(errors[t:]))
    assert len({len(walk) for walk in walks(rollout)}) > 2
    torch.testing.assert_close(rollout.advantages(rewards, values, discount, trace_decay), expected)


def test_each_decision_leads_to_its_state_plus_its_purchase_at_the_price_of_the_moment():
    dataset = noisy_copies()
    full = torch.tensor([1.0, 1, 1, 3, 3, 3], dtype=torch.float64)
    problem = replace(dataset.problem, prices=Prices(full, full / 2, torch.ones(1, 6, dtype=torch.bool)))
    agent = Jafa().agent(problem)
    environment = Environment(problem, dataset.split(0).train, Budget(5.0, 0.1), agent, stream(0, "test"))
    rollout = environment.play(torch.arange(40), at_random)
    bought = rollout.states[:, 6:12]
    for walk in walks(rollout):
        for step, decision in enumerate(walk):
            choice, after = int(rollout.choices[decision]), int(rollout.following[decision])
            price = 0.0 if choice == 6 else float(full[choice]) / (2 if step else 1)
            assert (bought[after] - bought[decision]).tolist() == [action == choice for action in range(6)]
            assert float(rollout.prices[decision]) == price / 2
            assert bool(rollout.terminated[decision]) == (decision == walk[-1])
    assert rollout.alpha == pytest.approx(0.2)
    assert float(rollout.spent.max()) <= 2.5


def test_a_hard_budget_alone_offers_no_stop():
    _, rollout = random_rollout(OdinMf(), Budget(24.0))
    assert not rollout.legal[: len(rollout), -1].any()
    assert {len(walk) for walk in walks(rollout)} == {6}


def test_rows_are_drawn_by_weight_among_those_that_can_buy():
    dataset = noisy_copies()
    rows = dataset.split(0).train.take(torch.arange(3))
    rows = replace(rows, labels=torch.arange(3), available=torch.tensor([[False], [True], [True]]).expand(3, 6))
    agent, weights = Jafa().agent(dataset.problem), torch.tensor([9.0, 1, 3])
    environment = Environment(dataset.problem, rows, Budget(1.0), agent, stream(0, "test"), weights=weights)
    labels = environment.sample(4000, at_random).labels
    np.testing.assert_allclose(labels.bincount() / len(labels), [0, 0.25, 0.75], atol=0.02)


def some_legal_choices(agent):
    generator = stream(0, "test")
    legal = torch.rand(200, 7, generator=generator) < 0.4
    legal[torch.arange(200), torch.arange(200) % 6] = True
    return agent.states(torch.randn(200, 12, generator=generator).abs(), torch.zeros(200)), legal


def test_illegal_choices_get_no_probability():
    agent = OdinMf().agent(noisy_copies().problem)
    states, legal = some_legal_choices(agent)
    logits = agent.logits(states, legal)
    assert torch.equal(logits.softmax(1) > 0, legal)
    assert torch.distributions.Categorical(logits=logits).entropy().isfinite().all()
    assert legal[torch.arange(200), draw_choices(logits.detach(), stream(1, "test"))].all()


@pytest.mark.parametrize("method", [OdinMf(), Jafa()], ids=["ppo", "dqn"])
def test_the_best_choice_is_legal(method):
    agent = method.agent(noisy_copies().problem)
    states, legal = some_legal_choices(agent)
    assert legal[torch.arange(200), agent.greedy(states, legal)].all()


def test_draws_follow_the_softmax():
    probabilities = torch.tensor([0.1, 0.6, 0.3])
    draws = draw_choices(probabilities.log().expand(20_000, 3), stream(0, "test"))
    np.testing.assert_allclose(draws.bincount() / len(draws), probabilities, atol=0.01)


@pytest.mark.parametrize(("sizes", "kept"), [([3], {0, 1, 2}), ([3, 4], {2, 3, 4, 5, 6}), ([2, 9], {6, 7, 8, 9, 10})])
def test_replay_keeps_the_latest_rows_whole(sizes, kept):
    replay = Replay(5)
    for part in torch.arange(sum(sizes)).split(sizes):
        replay.add({"number": part, "pair": torch.stack([part, -part], 1)})
    drawn = replay.draw(200, stream(0, "test"))
    assert set(drawn["number"].tolist()) == kept
    assert torch.equal(drawn["pair"][:, 1], -drawn["number"])
