"""The subsets of actions on which predictors are trained and compared."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.models.noise import row_noise
from afaray.problem import Evidence, Problem, Rows
from afaray.problem.predictions import evidence

_CELLS_PER_PASS = 1 << 20
_LONGEST_PANEL = 16


def likely_subsets(available: Tensor, relevance: Tensor, generator: torch.Generator) -> Tensor:
    """A subset of each row's available actions, like those that some policy or other will hold.

    Four rows in ten keep a share of their actions at random, uniform or log-uniform. Three draw actions by their
    `relevance` [actions], which sums to 1, and two keep roughly the few most relevant: among hundreds of columns,
    chance would never show the good ones on their own. One keeps everything. Neither values nor class have any say.
    """
    n_rows, n_actions = available.shape
    which, draw = torch.rand(2, n_rows, 1, generator=generator)
    at_random = torch.where(which < 0.2, draw, (0.5 / n_actions) ** draw)
    by_relevance = -torch.expm1(-((4.0 * n_actions) ** draw) * relevance)
    ranks = relevance.argsort(descending=True, stable=True).argsort() + 1
    by_rank = 1 / (1 + (ranks / (1.5 * min(n_actions, _LONGEST_PANEL) ** draw)) ** 3)
    chances = torch.where(which < 0.4, at_random, torch.where(which < 0.7, by_relevance, by_rank)) + (which >= 0.9)
    return available & (row_noise(lambda count: torch.rand(count, generator=generator), available.shape) < chances)


@dataclass(frozen=True, eq=False)
class MaskedRows:
    """Copies of some rows, each with a subset of its actions."""

    rows: Rows
    index: Tensor
    """[copies]: the row of each."""
    bought: Tensor

    @staticmethod
    def of(rows: Rows, count: int, relevance: Tensor, generator: torch.Generator) -> "MaskedRows":
        index = torch.randperm(len(rows), generator=generator)[torch.arange(count) % len(rows)]
        parts = index.split(max(1, _CELLS_PER_PASS // len(relevance)))
        bought = torch.cat([likely_subsets(rows.available[part], relevance, generator) for part in parts])
        return MaskedRows(rows, index, bought)

    @property
    def labels(self) -> Tensor:
        return self.rows.labels[self.index]

    def passes(self, problem: Problem) -> Iterator[Evidence]:
        size = max(1, _CELLS_PER_PASS // len(problem.columns))
        for index, bought in zip(self.index.split(size), self.bought.split(size), strict=True):
            yield evidence(problem, self.rows.values[index], bought)
