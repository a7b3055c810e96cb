"""Why this test: what each legal one would cost and tell, and which results of the chosen one would turn the case."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from afaray.deploy.contents import Contents
from afaray.problem import Classifier, Evidence
from afaray.problem.predictions import evidence

_POINTS, _REFINEMENTS = 24, 2
_MOST_COLUMNS = 8


@dataclass(frozen=True)
class Change:
    """Results of one column after which the prediction would be another."""

    column: str
    results: str
    """In words, such as "above 6.1" or "flat or raised"."""
    prediction: str


@dataclass(frozen=True)
class Alternative:
    """A test that could be ordered now."""

    action: str
    price: float
    gain: float | None
    """The fall in log loss to expect of it alone, weighted by any error costs. None for a policy of version 0.1."""
    changes: tuple[Change, ...] = ()
    """Only for the test that the policy chose."""


class Explainer:
    def __init__(self, contents: Contents, classifier: Classifier, shown: Callable[[int, float], str]) -> None:
        """`shown` writes a column's value as its table does."""
        assert contents.experience is not None
        self._problem, self._player, self._likely = contents.problem, contents.player, contents.likely_results
        self._experience, self._classifier, self._shown = contents.experience, classifier, shown
        self._origins = contents.reading.table_format.origins

    def alternatives(
        self, seen: Evidence, probabilities: Tensor, legal: Tensor, chosen: int | None
    ) -> tuple[Alternative, ...]:
        """The chosen action first, and then the other `legal` [actions] by their gain for the price."""
        problem, prices = self._problem, self._problem.prices.given(seen.bought)[0]
        gains = None if self._likely is None else self._likely.gains(problem, seen.values[0], probabilities.float())
        order = (prices if gains is None else -gains / prices).argsort(stable=True)
        actions = dict.fromkeys([*([] if chosen is None else [chosen]), *order[legal[order]].tolist()])
        now = int(self._player.predict(probabilities))
        return tuple(
            Alternative(
                problem.actions[action],
                float(prices[action]),
                None if gains is None else abs(float(gains[action])),
                tuple(self._changes(seen, action, now)) if action == chosen else (),
            )
            for action in actions
        )

    def _changes(self, seen: Evidence, action: int, now: int) -> Iterator[Change]:
        """One column at a time, with the rest of its group at middle values."""
        problem, experience = self._problem, self._experience
        columns = (problem.unmasker.action_of_column == action).nonzero()[:, 0]
        values, bought = seen.values.clone(), seen.bought.index_fill(1, torch.tensor(action), True)
        values[0, columns] = (experience.low if self._likely is None else self._likely.typical())[columns]
        for column in columns[:_MOST_COLUMNS].tolist():

            def decide(points: Tensor, column: int = column) -> list[int]:
                cases = values.repeat(len(points), 1).index_copy(1, torch.tensor([column]), points[:, None].float())
                chances = self._classifier.probabilities(evidence(problem, cases, bought.repeat(len(points), 1)))
                return self._player.predict(torch.as_tensor(chances)).tolist()

            for results, decision in self._stretches(column, decide):
                if decision != now:
                    yield Change(problem.columns[column], results, self._player.outcomes[decision])

    def _stretches(self, column: int, decide: Callable[[Tensor], list[int]]) -> Iterator[tuple[str, int]]:
        """The column's usual results in words, cut where the decision changes."""
        levels, experience = self._problem.categories[column], self._experience
        if codes := list(range(len(levels))) if levels else experience.codes_of(column):
            names, decisions = levels or [self._shown(column, code) for code in codes], decide(torch.tensor(codes))
            for decision in dict.fromkeys(decisions):
                yield " or ".join(name for name, own in zip(names, decisions, strict=True) if own == decision), decision
        elif not experience.low[column].isnan():
            points = torch.linspace(float(experience.low[column]), float(experience.high[column]), _POINTS)
            points = points if self._likely is None else torch.cat([points, self._likely.edges[column]]).unique()
            decisions = decide(points)
            turns = [place for place in range(1, len(points)) if decisions[place] != decisions[place - 1]]
            cuts = [self._cut(column, float(points[turn - 1]), float(points[turn]), decide) for turn in turns]
            for (low, high), start in zip(itertools.pairwise([None, *cuts, None]), [0, *turns], strict=True):
                words = {
                    (1, 1): f"{low} to {high}",
                    (1, 0): f"above {low}",
                    (0, 1): f"below {high}",
                    (0, 0): "any usual value",
                }
                yield words[low is not None, high is not None], decisions[start]

    def _cut(self, column: int, low: float, high: float, decide: Callable[[Tensor], list[int]]) -> str:
        """A short number close to where the decision changes between `low` and `high`."""
        for _ in range(_REFINEMENTS):
            points = torch.linspace(low, high, _POINTS, dtype=torch.float64)
            decisions = np.array(decide(points))
            turn = max(1, int((decisions != decisions[0]).argmax()))
            low, high = points[turn - 1 : turn + 1].tolist()
        origin = self._origins.get(self._problem.columns[column], 0.0)
        middle, slack = origin + (low + high) / 2, max(high - low, 1e-12)
        short = next(number for digits in range(-40, 16) if abs((number := round(middle, digits)) - middle) <= slack)
        return self._shown(column, short - origin)
