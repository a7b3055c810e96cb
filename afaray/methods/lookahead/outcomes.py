"""A mixture in which each action has a few outcomes, so that expectations over purchases are short sums."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from afaray.models.mixture.model import Mixture
from afaray.problem import Problem

_MOST_ACTIONS = 256
_FEWEST_PER_NUMBER, _MOST_PER_NUMBER = 6, 16
_MOST_OF_ALL_NUMBERS = 768
_OUTCOMES_PER_DEVIATION = 4
_MOST_OUTCOMES = 32
_DRAWS_PER_COMPONENT = 192
_DRAWS_TO_CLUSTER = 1024
_LLOYD_ROUNDS = 8
_LEAST_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Outcomes are numbered action by action. An action that the mixture finds useless has a single one."""

    counts: Tensor
    """[actions]"""
    chances: Tensor
    """[classes, components per class, outcomes]"""
    examples: Tensor
    """[most outcomes of an action, columns]: row i holds what each action shows in its i-th outcome."""

    @cached_property
    def action_of_outcome(self) -> Tensor:
        return torch.repeat_interleave(self.counts)

    @cached_property
    def starts(self) -> Tensor:
        """[actions]: the number of each action's first outcome."""
        return self.counts.cumsum(0) - self.counts

    def joint(self, beliefs: Tensor) -> Tensor:
        """[classes, outcomes, states]: the chance of each class with each outcome, from [components, states]."""
        return self.chances.mT @ beliefs.unflatten(0, self.chances.shape[:2])

    def by_action(self, per_outcome: Tensor) -> Tensor:
        """[actions, states]: sums of [outcomes, states]."""
        return torch.zeros(len(self.counts), per_outcome.shape[1]).index_add_(0, self.action_of_outcome, per_outcome)


def outcomes_of(mixture: Mixture, problem: Problem, generator: torch.Generator) -> Outcomes:
    """Clusters the mixture's draws of each action's columns, and counts how often each component falls in each.

    All components draw with the same noise, so those that agree on an action get the very same chances.
    """
    columns, weights = mixture.columns, mixture.weights.flatten()
    slices = torch.rand(2, _DRAWS_PER_COMPONENT, len(problem.columns), generator=generator).argsort(1)
    quantiles, filled = (slices + 0.5) / _DRAWS_PER_COMPONENT
    values = torch.cat([mixture.draw(one.expand(len(filled)), quantiles, filled) for one in torch.arange(len(weights))])
    typical = weights.multinomial(_DRAWS_TO_CLUSTER, True, generator=generator) * _DRAWS_PER_COMPONENT
    typical += torch.arange(_DRAWS_TO_CLUSTER) % _DRAWS_PER_COMPONENT

    means = mixture.feature_means
    spread = weights @ (means - weights @ means).square()
    class_means = (weights[:, None] * means).unflatten(0, mixture.weights.shape).sum(1)
    class_spread = (class_means.square() / mixture.weights.sum(1, keepdim=True)).sum(0) - (weights @ means).square()
    owners = problem.unmasker.action_of_column[columns.column_of_feature]
    merits = torch.zeros(problem.n_actions + 1).index_add_(0, owners, class_spread + spread / 4)[:-1]
    # In a group, the columns that tell components apart should decide the clusters.
    points = columns.features(values) * (spread + 1e-6).sqrt()
    # Narrow components need fine outcomes, which a wide table cannot afford.
    needed = (_OUTCOMES_PER_DEVIATION / (weights @ mixture.variances).sqrt()).long()
    granted = needed.clamp(max=min(_MOST_PER_NUMBER, _MOST_OF_ALL_NUMBERS // problem.n_actions))
    sizes = torch.cat([granted.clamp(min=_FEWEST_PER_NUMBER), torch.ones_like(columns.column_of_level)])

    chances = [torch.ones(len(weights), 1)] * problem.n_actions
    examples = values[typical[:_MOST_OUTCOMES]]
    for action in merits.argsort(descending=True, stable=True)[:_MOST_ACTIONS].tolist():
        own, shown = owners == action, problem.unmasker.action_of_column == action
        most = sizes[own].sum() + 1 if shown.sum() == 1 else _MOST_OUTCOMES
        centres = _centres(points[:, own], typical, min(int(most), _MOST_OUTCOMES))
        distances = _distances(points[:, own], centres)
        nearest = distances.argmin(1).view(len(weights), -1)
        tallies = torch.zeros(len(weights), len(centres)).scatter_add_(1, nearest, torch.ones(nearest.shape))
        tallies += _LEAST_CHANCE * _DRAWS_PER_COMPONENT
        chances[action] = tallies / tallies.sum(1, keepdim=True)
        examples[: len(centres), shown] = values[distances.argmin(0)][:, shown]
    counts = torch.tensor([table.shape[1] for table in chances])
    return Outcomes(counts, torch.cat(chances, 1).unflatten(0, mixture.weights.shape), examples[: int(counts.max())])


def _distances(points: Tensor, centres: Tensor) -> Tensor:
    return torch.cdist(points, centres, compute_mode="donot_use_mm_for_euclid_dist")


def _centres(points: Tensor, typical: Tensor, most: int) -> Tensor:
    """k-means on the `typical` points, from a farthest-first start. Few distinct points each get their own centre."""
    points = points[typical]
    centres, gaps = points[:1], _distances(points, points[:1])[:, 0]
    while len(centres) < most and gaps.max() > 0:
        centres = torch.cat([centres, points[gaps.argmax()][None]])
        gaps = gaps.minimum(_distances(points, centres[-1:])[:, 0])
    for _ in range(_LLOYD_ROUNDS if gaps.max() > 0 else 0):
        nearest = _distances(points, centres).argmin(1)
        sizes = nearest.bincount(minlength=len(centres))
        centres = (torch.zeros_like(centres).index_add_(0, nearest, points) / sizes[:, None])[sizes > 0]
    return centres
