"""The rule that chooses among policies: the cheapest within a margin of buying everything, on validation rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from afaray.results.labels import SPEND, describe_spend
from afaray.results.policies import own_is_better

_ROUNDING = 1e-12
# Of the mean cost over the seeds.
_TYPICAL_GAP = 0.5
ALL_SEEDS = slice(None)


@dataclass(frozen=True)
class Candidate:
    """A policy, with its means on validation rows over the seeds that were compared."""

    method: str
    spend: str
    """Its budget, alpha or target cost in words."""
    cell_ids: tuple[str, ...]
    """One for each seed. The first is the one to save: the lowest seed's, unless its cost is far from the mean."""
    score: float
    cost: float
    classifier: str
    """`judge` or `own`: whose score it is."""
    buys_everything: bool
    carries_rows: bool
    """Whether its file would hold training rows."""
    is_fixed: bool
    """Whether every row gets the same tests."""

    @property
    def buys_nothing(self) -> bool:
        return not self.cost


@dataclass(frozen=True)
class Choice:
    policy: Candidate
    reference: Candidate
    """What the margin is measured from."""
    margin: float
    is_near: bool
    """Whether the policy is within the margin. If not, it is the nearest."""


@dataclass(frozen=True)
class Pick:
    """The rule's choice among some policies."""

    overall: Choice
    """On the validation rows of all seeds."""
    by_seed: tuple[Choice, ...]


class Field:
    """The validation results of policies that share their seeds, as arrays [policies, seeds]."""

    def __init__(
        self,
        cells: pd.DataFrame,
        metric: str,
        sign: int,
        classifier: str | None,
        margin_at: Callable[[float], float],
        require: Mapping[str, float],
    ) -> None:
        """`margin_at` takes the reference's score. `require` is as a spec writes it, or empty."""
        cells = cells.drop_duplicates(["policy", "seed"]).sort_values(["policy", "seed"])
        self.policies, self.seeds = cells.drop_duplicates("policy"), tuple(map(int, cells["seed"].unique()))
        self.dataset, self.metric, self.sign = cells["dataset"].iloc[0], metric, sign
        self._classifier, self._margin_at, self.has_floor = classifier, margin_at, bool(require)
        self._records = self.policies[["method", *SPEND, "everything", "carries_rows", "fixed"]].to_dict("records")
        self._numbers, self._everything = self.policies["policy"].to_numpy(), self.policies["everything"].to_numpy()
        self._free_panels = (self.policies["unbounded"] & (self.policies["method_name"] == "panel")).to_numpy()
        self._bound_to_own = self.policies["bound_to_own"].to_numpy()
        columns = ("cell_id", "val_mean_cost", f"val_{metric}", f"val_own_{metric}")
        self._ids, self._costs, self._judge, self._own = (
            cells[column].to_numpy().reshape(-1, len(self.seeds)) for column in columns
        )
        self._above_floor = np.zeros((2, *self._costs.shape))
        for score, level in require.items():
            reached = cells[[f"val_{score}", f"val_own_{score}"]].to_numpy(float).T
            self._above_floor = reached.reshape(self._above_floor.shape) - level

    def those(self, condition: pd.Series) -> set[int]:
        return set(self.policies.loc[condition, "policy"])

    def pick(self, allowed: Collection[int]) -> Pick:
        return Pick(self.choose(allowed), tuple(self.choose(allowed, seed) for seed in self.each_seed()))

    def each_seed(self) -> list[slice]:
        return [slice(place, place + 1) for place in range(len(self.seeds))]

    def choose(self, allowed: Collection[int], seeds: slice = ALL_SEEDS) -> Choice:
        scores, costs, by_own = self._means(seeds)
        everything, is_allowed = self._everything, self._are(allowed)
        by_judge, by_itself = self._above_floor[:, :, seeds].mean(2)
        if (meets_floor := is_allowed & (np.where(by_own, by_itself, by_judge) >= -_ROUNDING)).any():
            is_allowed = meets_floor
        gains = self.sign * scores
        reference = np.lexsort((costs, -gains, ~everything))[0]
        # Useless columns can harm a model. The panel that may buy them all, and does not, then sets the standard.
        better = self._free_panels & (gains > gains[reference] + self._margin_at(scores[reference]))
        reference = np.lexsort((costs, -gains, ~better))[0] if better.any() else reference
        margin = self._margin_at(scores[reference])
        near = is_allowed & (gains >= min(gains[reference] - margin, gains[is_allowed].max()) - _ROUNDING)
        # A soft budget that ends up buying everything must not pass for a saving.
        chosen = np.lexsort((~everything, -gains, costs.round(9), ~near))[0]
        is_near = bool(gains[chosen] >= gains[reference] - margin - _ROUNDING)
        policy, standard = self._candidates([chosen, reference], seeds)
        return Choice(policy, standard, margin, is_near)

    def candidates(self, policies: Collection[int], seeds: slice) -> list[Candidate]:
        return self._candidates(np.flatnonzero(self._are(policies)).tolist(), seeds)

    def _are(self, policies: Collection[int]) -> np.ndarray:
        return np.isin(self._numbers, list(policies))

    def _means(self, seeds: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each policy's score and cost, and whether the score is its own classifier's."""
        judge, own, costs = self._judge[:, seeds], self._own[:, seeds], self._costs[:, seeds].mean(1)
        if self._classifier is None:
            by_own = own_is_better(judge, own, self.sign) | self._bound_to_own
        else:
            by_own = np.full(len(costs), self._classifier == "own")
        return np.where(by_own, own.mean(1), judge.mean(1)), costs, by_own

    def _candidates(self, places: list[int], seeds: slice) -> list[Candidate]:
        scores, costs, by_own = self._means(seeds)
        return [
            Candidate(
                policy["method"],
                describe_spend(policy),
                _typical_first(self._ids[place, seeds], self._costs[place, seeds]),
                float(scores[place]),
                float(costs[place]),
                "own" if by_own[place] else "judge",
                bool(policy["everything"]),
                bool(policy["carries_rows"]),
                bool(policy["fixed"]),
            )
            for place, policy in zip(places, map(self._records.__getitem__, places), strict=True)
        ]


def _typical_first(cell_ids: np.ndarray, costs: np.ndarray) -> tuple[str, ...]:
    """A policy is chosen for its means, which say little of a seed that spends far more or less than they do.

    Scores play no part: the seed that scores best is mostly the one with the easiest rows.
    """
    gaps = abs(costs - costs.mean())
    first = int(gaps.argmin()) if gaps[0] > _TYPICAL_GAP * costs.mean() else 0
    return cell_ids[first], *np.delete(cell_ids, first)
