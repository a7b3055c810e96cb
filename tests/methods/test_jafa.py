import pytest
import torch

from afaray.methods.jafa import Jafa, SetEncoder
from afaray.models.encoding import Encoder
from afaray.problem import Budget, stream
from tests.problems import table, training_data
from tests.rl.cases import fit_quickly, noisy_copies, optimal_share, purchases, random_rollout, spends, walks


def test_it_finds_the_optimal_policy_where_greed_fails():
    assert optimal_share(Jafa(steps=200, batch_size=64)) == 1


@pytest.mark.slow
def test_spend_falls_as_alpha_rises():
    much, some, little = spends(Jafa(steps=150, batch_size=128), [0.002, 0.05, 0.3])
    assert much > some + 1 > little + 2


def test_an_episode_returns_the_papers_reward_plus_a_constant():
    agent, rollout = random_rollout(Jafa(), Budget(None, 0.025))
    rewards = agent.rewards(rollout)
    bought = {decision: rest for decision, *rest in purchases(agent, rollout)}
    for walk in walks(rollout):
        if made := [bought[decision] for decision in walk if decision in bought]:
            label, first, last = made[0][0], made[0][2], made[-1][3]
            papers = last[label].log() - 0.1 * sum(price for _, price, _, _ in made)
            assert float(rewards[walk].sum()) == pytest.approx(float(papers - first[label].log()), abs=1e-5)
        else:
            assert rewards[walk].tolist() == [0]


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_the_classifier_learns_with_the_policy_at_its_own_rate(rate):
    budget = Budget(2.0)
    fitted = fit_quickly(Jafa(steps=6, batch_size=32, classifier_rate=rate), training_data(noisy_copies()), budget)
    context = fitted.context(budget)
    before, after = context.pretrained["set_classifier"], context.state["agent"]
    assert torch.equal(before["head.2.weight"], after["classifier.head.2.weight"]) == (rate == 0)


def test_the_set_encoder_equals_a_plain_loop_over_the_held_actions_in_any_order():
    generator = stream(0, "test")
    values = torch.randn(20, 6, generator=generator)
    problem = table(values, torch.arange(20) % 2, known=["x1"], groups={"pair": ["x0", "x4"]}).problem
    encoder = Encoder(problem)
    sets = SetEncoder(encoder, width=8, rounds=2)
    bought = torch.rand(20, problem.n_actions, generator=generator) < 0.5
    for row, encoded in enumerate(sets(encoder.masked(values, bought))):
        memories = []
        for element in [problem.n_actions, *bought[row].nonzero()[:, 0].flip(0).tolist()]:
            own = problem.unmasker.action_of_column == element
            memories.append(sets.read((sets.identities[element] + values[row, own] @ sets.value_weights[own]).relu()))
        memory = torch.stack(memories)
        answer, state = memory.sum(0), None
        for _ in range(2):
            state = sets.process(answer, state)
            answer = (memory @ state[0]).softmax(0) @ memory
        torch.testing.assert_close(encoded, torch.cat([memory.sum(0), state[0], answer]))
