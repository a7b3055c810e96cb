"""A source of rows joined to its problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from afaray.data.options import Options
from afaray.data.problem_builder import build_problem
from afaray.data.source import Part, Source
from afaray.problem import Rows, Split, stream
from afaray.problem.initializers import give_at_random

# Raise when a generator, a reader or the split changes what a seed gives.
VERSION = 1


@dataclass(frozen=True, eq=False)
class Recipe:
    """A source, and the defaults that come with it."""

    source: Source
    options: Options = field(default_factory=Options)
    budgets: tuple[float | str, ...] = ("10%", "25%", "50%", "all")
    metric: str = "accuracy"
    group: str = "real"
    training_rule: Callable[[np.ndarray], np.ndarray] | None = None
    """From values to each cell's chance of being blocked in training, for a data set with missingness of its own."""


class Dataset:
    def __init__(self, recipe: Recipe, options: Options | None = None) -> None:
        self.recipe = recipe
        self.options = options.over(recipe.options) if options else recipe.options
        self.problem = build_problem(recipe.source, self.options, recipe.metric)

    def identity(self) -> Any:
        """JSON of all that the problem and its splits depend on: contents, never a path or the order of a list."""
        problem, prices = self.problem, self.problem.prices
        identity = {
            "version": VERSION,
            "rows": self.recipe.source.identity(),
            "names": [problem.columns, problem.categories, problem.actions, problem.classes],
            "action_of_column": problem.unmasker.action_of_column.tolist(),
            "prices": prices.full.tolist(),
            "horizon": problem.horizon,
            "positive": problem.positive,
            "error_costs": None if problem.error_costs is None else problem.error_costs.tolist(),
            "metric": problem.metric,
            "empty": self.options.empty,
            "known_at_random": self.options.known_at_random,
        }
        if prices.discounted is not None and prices.discount_groups is not None:
            identity["discounts"] = [prices.discounted.tolist(), prices.discount_groups.tolist()]
        if problem.image is not None:
            identity["image"] = problem.image.identity()
        return identity

    def split(self, seed: int) -> Split:
        parts = self.recipe.source.draw(seed)
        return self.initialised(Split(*map(self.rows, parts)), seed)

    def initialised(self, split: Split, seed: int) -> Split:
        """`split` with its free actions drawn from those that are available now."""
        count, parts = self.options.known_at_random, (split.train, split.validation, split.test)
        if not count:
            return split
        return Split(*(give_at_random(rows, count, stream(seed, "initializer", n)) for n, rows in enumerate(parts)))

    def training_blocks(self, seed: int) -> list[Tensor] | None:
        """The actions that the data set's own rule blocks in its training and validation rows, if it has one."""
        rule = self.recipe.training_rule
        if rule is None:
            return None
        blocks = []
        for number, part in enumerate(self.recipe.source.draw(seed)[:2]):
            chances = self._kept(rule(part.values))
            missing = torch.rand(chances.shape, generator=stream(seed, "own missingness", number)) < chances
            blocks.append(self.problem.unmasker.count(missing) > 0)
        return blocks

    def _kept(self, cells: np.ndarray) -> Tensor:
        if not self.options.drop:
            return torch.from_numpy(cells)
        place_of = {column: place for place, column in enumerate(self.recipe.source.header.columns)}
        return torch.from_numpy(cells)[:, [place_of[column] for column in self.problem.columns]]

    def rows(self, part: Part) -> Rows:
        values = self._kept(part.values)
        if self.options.empty == "block":
            available = self.problem.unmasker.count(~values.isnan()) > 0
        else:
            available = torch.ones(len(values), self.problem.n_actions, dtype=torch.bool)
        return Rows(
            values, torch.tensor(part.labels), available, torch.zeros_like(available), torch.tensor(part.positions)
        )
