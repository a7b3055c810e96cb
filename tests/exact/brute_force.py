"""Small random problems, and their solution straight from the definitions: no pruning, no memory, no shared code."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from hypothesis import strategies as st

from afaray.exact import STOP, FiniteProblem

randoms = st.integers(0, 2**32).map(np.random.default_rng)


@dataclass
class Case:
    outcomes: list  # of (x, y, probability)
    prices: list
    budget: float | None
    alpha: float
    loss: object
    rule: dict  # from x to {blocked actions: probability}

    @property
    def actions(self):
        return range(len(self.prices))

    def problem(self):
        return FiniteProblem(
            *zip(*self.outcomes, strict=True),
            prices=self.prices,
            budget=self.budget,
            alpha=self.alpha,
            loss=self.loss,
            missingness=lambda x: self.rule[tuple(x)],
        )

    def rows(self, seen, blocked=None):
        """The outcomes that show `seen`, each with its joint probability with the mask."""
        rows = [(x, y, p if blocked is None else p * self.rule[x].get(blocked, 0)) for x, y, p in self.outcomes]
        return [(x, y, p) for x, y, p in rows if p > 0 and all(x[a] == value for a, value in seen.items())]

    def legal(self, bought, blocked=None):
        left = math.inf if self.budget is None else self.budget + 1e-9 - sum(self.prices[a] for a in bought)
        return [a for a in self.actions if a not in bought and a not in (blocked or ()) and self.prices[a] <= left]


def subsets(items):
    return [subset for size in range(len(items) + 1) for subset in combinations(items, size)]


def random_masks(random, actions):
    masks = subsets(actions)
    return dict(zip(masks, random.dirichlet(np.ones(len(masks))), strict=True))


def random_case(random, n_actions=4, n_values=3, label_is_certain=False):
    xs = [tuple(x) for x in random.integers(n_values, size=(random.integers(4, 20), n_actions)).tolist()]
    if label_is_certain:
        xs = sorted(set(xs))
    labels = random.integers(3, size=len(xs)).tolist()
    # Equal probabilities and whole prices make ties; the others make near misses.
    equal, whole = random.random(2) < 0.5
    probabilities = np.full(len(xs), 1 / len(xs)) if equal else random.dirichlet(np.ones(len(xs)))
    prices = random.integers(1, 3, n_actions) if whole else random.uniform(0.3, 2, n_actions)
    error_costs = random.uniform(0, 3, (max(labels) + 1,) * 2)
    return Case(
        outcomes=list(zip(xs, labels, probabilities.tolist(), strict=True)),
        prices=prices.tolist(),
        budget=[None, None, 2, 3, 4.5][random.integers(5)],
        alpha=[0, 0.01, 0.05, 0.15][random.integers(4)],
        loss=["zero_one", "log", error_costs][random.integers(3)],
        rule={x: random_masks(random, range(n_actions)) for x in xs},
    )


def random_seen(random, case):
    """Nothing, or one affordable purchase."""
    x, _, _ = case.outcomes[random.integers(len(case.outcomes))]
    action = int(random.integers(len(case.prices)))
    return {action: x[action]} if random.random() < 0.6 else {}


def random_blocked(random, case, seen):
    return tuple(a for a in case.actions if a not in seen and random.random() < 0.35)


def mass(rows):
    return sum(p for _, _, p in rows)


def answers(rows, action):
    """For each value that `action` can show, its probability and the rows that show it."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[0][action]].append(row)
    return {value: (mass(group) / mass(rows), group) for value, group in groups.items()}


def stop_loss(rows, loss):
    posterior = defaultdict(float)
    for _, y, p in rows:
        posterior[y] += p / mass(rows)
    if not isinstance(loss, str):
        return min(sum(p * loss[y, guess] for y, p in posterior.items()) for guess in range(len(loss)))
    return -sum(p * math.log(p) for p in posterior.values()) if loss == "log" else 1 - max(posterior.values())


def action_values(case, rows, bought, blocked, steps):
    values = {STOP: -stop_loss(rows, case.loss)}
    for action in case.legal(bought, blocked) if steps else []:
        values[action] = -case.alpha * case.prices[action] + sum(
            chance * max(action_values(case, group, (*bought, action), blocked, steps - 1).values())
            for chance, group in answers(rows, action).values()
        )
    return values


def information(rows, action):
    """As the divergence of the joint from the product of its margins, not as a fall in entropy."""
    total = 0
    for chance, group in answers(rows, action).values():
        for label in {y for _, y, _ in group}:
            joint = mass([row for row in group if row[1] == label]) / mass(rows)
            prior = mass([row for row in rows if row[1] == label]) / mass(rows)
            total += joint * math.log(joint / (chance * prior))
    return total


def highest(scores):
    return [key for key, score in scores.items() if score > max(scores.values()) - 1e-10]


def cost_to_certainty(prices, rows, unbought, policy):
    if len({y for _, y, _ in rows}) == 1:
        return 0, 0, 0
    costs = {}
    for action in unbought:
        chances, groups = zip(*answers(rows, action).values(), strict=True)
        later = np.array([cost_to_certainty(prices, group, unbought - {action}, policy) for group in groups])
        costs[action] = prices[action] + np.array([chances @ later[:, 0], later[:, 1].min(), later[:, 2].max()])
    scores = {a: information(rows, a) / prices[a] if policy == "greedy" else -costs[a][0] for a in unbought}
    tied = np.array([costs[action] for action in highest(scores)])
    return tied[:, 0].mean(), tied[:, 1].min(), tied[:, 2].max()


def rewards_of_all_policies(case, rows, history, blocked):
    """The expected reward of every decision tree. A tree may act differently after the same purchases in any order."""
    rewards = [-stop_loss(rows, case.loss)]
    for action in case.legal(history, blocked):
        branches = [
            [chance * reward for reward in rewards_of_all_policies(case, group, (*history, action), blocked)]
            for chance, group in answers(rows, action).values()
        ]
        rewards += [sum(parts) - case.alpha * case.prices[action] for parts in product(*branches)]
    return rewards
