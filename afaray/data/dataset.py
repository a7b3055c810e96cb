"""A source of rows joined to its problem."""

from dataclasses import dataclass, field
from typing import Any

import torch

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


class Dataset:
    def __init__(self, recipe: Recipe, options: Options | None = None) -> None:
        self.recipe = recipe
        self.options = options.over(recipe.options) if options else recipe.options
        self.problem = build_problem(recipe.source.header, self.options)

    def identity(self) -> Any:
        """JSON of all that the problem and its splits depend on: contents, never a path or the order of a list."""
        problem = self.problem
        return {
            "version": VERSION,
            "rows": self.recipe.source.identity(),
            "names": [problem.columns, problem.categories, problem.actions, problem.classes],
            "action_of_column": problem.unmasker.action_of_column.tolist(),
            "prices": problem.prices.full.tolist(),
            "horizon": problem.horizon,
            "positive": problem.positive,
            "error_costs": None if problem.error_costs is None else problem.error_costs.tolist(),
            "empty": self.options.empty,
            "known_at_random": self.options.known_at_random,
        }

    def split(self, seed: int) -> Split:
        parts = self.recipe.source.draw(seed)
        return Split(*(self._rows(part, stream(seed, "initializer", number)) for number, part in enumerate(parts)))

    def _rows(self, part: Part, generator: torch.Generator) -> Rows:
        place_of = {column: place for place, column in enumerate(self.recipe.source.header.columns)}
        values = torch.from_numpy(part.values)[:, [place_of[column] for column in self.problem.columns]]
        if self.options.empty == "block":
            available = self.problem.unmasker.count(~values.isnan()) > 0
        else:
            available = torch.ones(len(values), self.problem.n_actions, dtype=torch.bool)
        rows = Rows(
            values, torch.tensor(part.labels), available, torch.zeros_like(available), torch.tensor(part.positions)
        )
        return give_at_random(rows, self.options.known_at_random, generator) if self.options.known_at_random else rows
