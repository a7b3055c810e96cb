"""Problems and checks that the tests of the RL methods share."""

import numpy as np
import torch

from afaray.methods.fitting import Fitted, train_stage
from afaray.methods.state import pack
from afaray.problem import Budget, stream
from afaray.rl.environment import Environment
from afaray.shards import Shards
from tests.problems import table, training_data

DECOY, CONTEXT, FIRST, SECOND = range(4)

_pretrained = {}


def fit_quickly(method, rows, budget):
    """Like `fit_method`, but the same values are pretrained on only once."""
    pretrained = {}
    for need in method.needs():
        key = (need.name, need.settings.model_dump_json(), rows.train.values.numpy().tobytes())
        if key not in _pretrained:
            _pretrained[key] = pack(train_stage(need, rows, Budget(), {}, Shards())[0])
        pretrained[need.name] = _pretrained[key]
    trained = pack(train_stage(method, rows, budget, pretrained, Shards())[0])
    return Fitted(method, rows.problem, rows.seed, pretrained, trained)


def signpost(**options):
    """The context says which of two bits, plain or flipped, is the class; the decoy is the class 70 % of the time.

    Alone, only the decoy tells anything, so a greedy policy buys it and stays at 70 % with two purchases.
    """
    random = np.random.default_rng(0)
    context, bits = random.integers(4, size=1000), random.integers(2, size=(1000, 2))
    labels = bits[np.arange(1000), context // 2] ^ (context % 2)
    decoy = labels ^ (random.random(1000) < 0.3)
    return table(np.column_stack([decoy, context, bits]), labels, (None, tuple("abcd"), None, None), **options)


def optimal_share(method):
    """The share of test rows on which `method` buys the context and then the bit that it points to."""
    dataset, budget = signpost(), Budget(2.0)
    rows = dataset.split(0).test
    actions = fit_quickly(method, training_data(dataset), budget).play(rows, budget).actions
    optimal = torch.stack([torch.full((len(rows),), CONTEXT), FIRST + rows.values[:, CONTEXT].long() // 2], 1)
    return float((actions == optimal).all(1).float().mean()) if actions.shape == optimal.shape else 0.0


def noisy_copies(n_rows=500, **options):
    """Six equally noisy views of the class, so that each further one is worth less."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=n_rows)
    return table(labels[:, None] + random.normal(size=(n_rows, 6)), labels, **options)


def spends(method, alphas):
    dataset = noisy_copies()
    budgets = [Budget(None, alpha) for alpha in alphas]
    played = [
        fit_quickly(method, training_data(dataset), budget).play(dataset.split(0).test, budget) for budget in budgets
    ]
    return [float(trajectories.total_costs[:, -1].mean()) for trajectories in played]


def at_random(states, legal):
    return (torch.rand(legal.shape, generator=stream(int(legal.sum()), "test")) + legal).argmax(1)


def random_rollout(method, budget, **agent_options):
    """An untrained agent, and random episodes with prices of 0.5 and 1.5 mean prices."""
    dataset = noisy_copies(costs={"x0": 6.0, "x1": 6.0, "x2": 6.0}, default_cost=2.0)
    torch.manual_seed(0)
    agent = method.agent(dataset.problem, **agent_options).requires_grad_(False).eval()
    environment = Environment(dataset.problem, dataset.split(0).train, budget, agent, stream(0, "test"))
    return agent, environment.play(torch.arange(30), at_random)


def walks(rollout):
    """Each episode's decisions, in order."""
    found = [[first] for first in range(len(rollout))[rollout.steps[0]]]
    for walk in found:
        while (following := int(rollout.following[walk[-1]])) < len(rollout):
            walk.append(following)
    return found


def purchases(agent, rollout):
    """For each purchase: its decision, its class, its price and the probabilities before and after it."""
    probabilities = agent.classifier(rollout.states[:, :12]).softmax(1)
    for decision, choice in enumerate(rollout.choices.tolist()):
        if choice < 6:
            before, after = probabilities[decision], probabilities[rollout.following[decision]]
            yield decision, int(rollout.labels[decision]), 1.5 if choice < 3 else 0.5, before, after
