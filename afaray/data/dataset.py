"""A source of rows joined to its problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from afaray.data.options import Options
from afaray.data.pattern import Pattern, find_pattern
from afaray.data.problem_builder import build_problem, respelt
from afaray.data.profile import Profile
from afaray.data.reading.dialect import Habits, Mark
from afaray.data.source import Part, Source, Table
from afaray.data.subgroups import find_subgroups
from afaray.problem import Rows, Split, stream
from afaray.problem.initializers import give_at_random

# Raise when a generator, a reader or the split changes what a seed gives.
VERSION = 1
_CELLS_PER_CHUNK = 2_000_000
_LOPSIDED = 0.9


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
    profile: Profile = field(default_factory=Profile)
    """How a user's table was read."""


class Dataset:
    def __init__(
        self, recipe: Recipe, options: Options | None = None, folder: Path = Path(), decimal: Mark = None
    ) -> None:
        """The path of a price list starts from `folder`, and `decimal` settles its ambiguous numbers."""
        self.recipe, header, options = recipe, recipe.source.header, options or Options()
        if isinstance(options.costs, str):
            from afaray.data.price_list import prices_for  # imports the readers, which workers never need

            path = folder / Path(options.costs).expanduser()
            merged = options.model_copy(update={"costs": {}}).over(recipe.options)
            options = options.model_copy(update={"costs": prices_for(path, header, merged, decimal)})
        # A price replaces the default one however it spells the name.
        self.options = respelt(respelt(options, header).over(recipe.options), header)
        self.problem = build_problem(recipe.source, self.options, recipe.metric)
        self._subgroups = find_subgroups(recipe.source, recipe.profile, self.options.report_by)

    @property
    def habits(self) -> Habits:
        return self.recipe.profile.habits

    @cached_property
    def pattern(self) -> Pattern:
        """Of the empty cells."""
        source = self.recipe.source
        if not isinstance(source, Table):
            return Pattern(np.ones(self.problem.n_actions))
        return find_pattern(source, self._filled(self._kept(source.values)).numpy())

    def facts(self) -> dict[str, Any]:
        """Its columns of the `datasets` table."""
        source = self.recipe.source

        def by_source_row(codes: np.ndarray) -> list[int]:
            assert isinstance(source, Table)
            if source.positions is None:
                return codes.tolist()
            spread = np.full(source.positions.max() + 1, -1)
            spread[source.positions] = codes
            return spread.tolist()

        units = source.units if isinstance(source, Table) else None
        subgroups = [
            {"column": column, "levels": levels, "codes": by_source_row(codes)}
            for column, (levels, codes) in self._subgroups.items()
        ]
        return {
            "availability": self.pattern.availability.tolist(),
            "pattern_auroc": self.pattern.auroc,
            "pattern_low": self.pattern.low,
            "units": None if units is None else by_source_row(units),
            "subgroups": subgroups or None,
        }

    def warnings(self) -> list[str]:
        profile, shares = self.recipe.profile, self.problem.class_shares
        warnings = [*profile.warnings(), *self.pattern.warnings(self.options.empty)]
        if profile.columns and shares is not None and shares.max() >= _LOPSIDED and self.problem.error_costs is None:
            warnings.append(
                f"{shares.max():.0%} of the rows are {self.problem.classes[int(shares.argmax())]!r}, which will be the "
                "likeliest class of nearly every row whatever is bought. Set 'error_costs' to say what a miss costs."
            )
        return warnings

    def identity(self) -> Any:
        """JSON of all that the problem and its splits depend on: contents, never a path or the order of a list."""
        problem, prices = self.problem, self.problem.prices
        identity = {
            "version": VERSION,
            "rows": self.recipe.source.identity(),
            "names": [problem.columns, problem.categories, problem.actions, problem.classes],
            "action_of_column": problem.unmasker.action_of_column.tolist(),
            "prices": prices.full.tolist(),
            "horizon": [problem.horizon, problem.cap],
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
        if cells.shape[1] == len(self.problem.columns):
            return torch.from_numpy(cells)
        place_of = {column: place for place, column in enumerate(self.recipe.source.header.columns)}
        return torch.from_numpy(cells)[:, [place_of[column] for column in self.problem.columns]]

    def _filled(self, values: Tensor) -> Tensor:
        """[rows, actions]: whether any of the action's cells has a value."""
        filled = torch.empty(len(values), self.problem.n_actions, dtype=torch.bool)
        n_rows = max(1, _CELLS_PER_CHUNK // values.shape[1])
        for chunk, out in zip(values.split(n_rows), filled.split(n_rows), strict=True):
            out.copy_(self.problem.unmasker.count(~chunk.isnan()) > 0)
        return filled

    def rows(self, part: Part) -> Rows:
        values = self._kept(part.values)
        if self.options.empty == "block":
            available = self._filled(values)
        else:
            available = torch.ones(len(values), self.problem.n_actions, dtype=torch.bool)
        # NumPy's zeros take no memory until they are written.
        given = torch.from_numpy(np.zeros(tuple(available.shape), bool))
        return Rows(values, torch.tensor(part.labels), available, given, torch.tensor(part.positions))
