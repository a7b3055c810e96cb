"""From a few columns in the source's units to the inputs of a smooth model."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from afaray.problem import Problem

_KNOTS = 64
_ROWS_TO_FIT = 10_000
_LARGEST_SCORE = 5.0
_FEWEST_GAPS = 10


@dataclass(frozen=True, eq=False)
class Coding:
    """A number becomes its rank, the rank's square, and how far its z-score lies from its rank, which keeps the tails.

    A category is one-hot. An empty cell is all zeros, and where training rows have gaps a flag marks the others.
    """

    knots: Tensor
    """[columns, knots]: evenly spaced quantiles."""
    levels: Tensor
    """[columns] int64: the number of categories, or 0 for a number."""
    has_gaps: Tensor
    """[columns] bool: whether enough training rows are empty there for a model to learn what that means."""

    @staticmethod
    def of(problem: Problem, values: Tensor) -> "Coding":
        values = values[:_ROWS_TO_FIT]
        counts = (~values.isnan()).sum(0)
        places = ((torch.arange(_KNOTS) + 0.5) / _KNOTS * counts[:, None]).long()
        knots = values.T.sort(1).values.gather(1, places).nan_to_num()
        levels = torch.tensor([len(names or ()) for names in problem.categories])
        return Coding(knots, levels, len(values) - counts >= min(_FEWEST_GAPS, len(values)))

    def state(self) -> dict[str, Tensor]:
        return {"knots": self.knots, "levels": self.levels, "has_gaps": self.has_gaps}

    def take(self, columns: Tensor) -> "Coding":
        return Coding(self.knots[columns], self.levels[columns], self.has_gaps[columns])

    @cached_property
    def _kinds(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The columns that are numbers, those of them with over two values, each category's, and those with gaps."""
        numbers = self.levels == 0
        graded = numbers & ((self.knots.diff() > 0).sum(1) > 1)
        of_level = torch.arange(len(numbers)).repeat_interleave(self.levels)
        return numbers.nonzero()[:, 0], graded.nonzero()[:, 0], of_level, self.has_gaps.nonzero()[:, 0]

    @cached_property
    def column_of_input(self) -> Tensor:
        numbers, graded, of_level, gaps = self._kinds
        return torch.cat([numbers, graded, graded, of_level, gaps])

    def plain(self) -> Tensor:
        """[inputs, fewer]: the map to a z-score for each number, beside the codes and flags."""
        numbers, graded, _, _ = self._kinds
        eye, n, g = torch.eye(len(self.column_of_input)), len(numbers), len(graded)
        eye[torch.arange(n + g, n + 2 * g), torch.searchsorted(numbers, graded)] = 1
        return torch.cat([eye[:, :n], eye[:, n + 2 * g :]], 1)

    def ranks(self, values: Tensor) -> Tensor:
        """[rows, columns] from 0 to 1, or NaN. Equal values share their middle rank."""
        cells = values.T.nan_to_num().contiguous()
        first, past = (torch.searchsorted(self.knots, cells, right=right) for right in (False, True))
        below, above = self.knots.gather(1, (first - 1).clamp(min=0)), self.knots.gather(1, first.clamp(max=_KNOTS - 1))
        between = first - 0.5 + ((cells - below) / (above - below)).where(above > below, 0.5)
        return (between.where(first == past, (first + past) / 2).T / _KNOTS).where(~values.isnan(), torch.nan)

    def inputs(self, values: Tensor) -> Tensor:
        """[rows, inputs] from `values` [rows, columns]."""
        numbers, graded, of_level, gaps = self._kinds
        ranks, knots = (self.ranks(values) - 0.5) * math.sqrt(12), self.knots[graded].double()
        centre = knots.mean(1)
        scores = (values[:, graded] - centre) / (knots - centre[:, None]).square().mean(1).sqrt()
        level = torch.arange(len(of_level)) - (self.levels.cumsum(0) - self.levels)[of_level]
        parts = [
            ranks[:, numbers],
            (ranks[:, graded].square() - 1) / 2,
            scores.float().clamp(-_LARGEST_SCORE, _LARGEST_SCORE) - ranks[:, graded],
            (values[:, of_level] == level).float(),
            (~values[:, gaps].isnan()).float(),
        ]
        return torch.cat(parts, 1).nan_to_num_(0.0)
