"""Small problems with known answers, for the myopic and static methods."""

from dataclasses import replace

import numpy as np
import torch

from afaray.problem import STOP, Budget, Episodes
from tests.problems import table, training_data


def noisy_copies(flip_chances, n_rows=2500, **options):
    """A fair binary class, and one 0/1 column for each chance that a copy of it is flipped."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=n_rows)
    return table(labels[:, None] ^ (random.random((n_rows, len(flip_chances))) < flip_chances), labels, **options)


def awkward_material(blocked_share=0.3):
    """A group, categories, a known column, given actions, empty cells, a constant and an empty column, and blocking.

    The action x6 is blocked in every row, and the first ten rows have nothing available.
    """
    random = np.random.default_rng(0)
    labels = random.integers(3, size=200)
    values = random.normal(labels[:, None], 1, (200, 8))
    values[:, 1], values[:, 4] = (labels + (random.random(200) < 0.2)) % 3, 7
    values[random.random(values.shape) < 0.1] = np.nan
    values[:, 5] = np.nan
    categories = (None, ("a", "b", "c", "never"), *[None] * 6)
    options = {"groups": {"panel": ["x1", "x2"]}, "known": ["x0"], "costs": {"x3": 2.5}, "default_cost": 1.0}
    whole = training_data(table(values, labels, categories, empty="impute", known_at_random=1, **options))

    def block(rows):
        blocked = torch.from_numpy(random.random(rows.available.shape) < blocked_share)
        blocked[:10] = blocked[:, whole.problem.actions.index("x6")] = True
        return rows.block(blocked, whole.problem.unmasker)

    return replace(whole, train=block(whole.train), validation=block(whole.validation)), whole.validation


def observation_of(problem, rows, bought=None):
    """What a policy sees of `rows` when they hold `bought`, or at the start."""
    rows = rows if bought is None else replace(rows, given=bought)
    return Episodes(problem, rows, Budget(problem.prices.total), torch.Generator()).observe()


def mean_spends(fitted, rows, alphas):
    return [float(fitted.play(rows, Budget(alpha=alpha)).total_costs[:, -1].mean()) for alpha in alphas]


def assert_buys_all_it_can(fitted, rows):
    """With money for everything each row buys all that it has, and the own classifier stays finite."""
    budget = Budget(fitted.problem.prices.total)
    played = fitted.play(rows, budget)
    assert torch.equal((played.actions != STOP).sum(1), (rows.available & ~rows.given).sum(1))
    assert fitted.classifier(budget).probabilities(observation_of(fitted.problem, rows)).isfinite().all()
