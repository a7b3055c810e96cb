"""What rows that set no threshold say of a required sensitivity or specificity."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from afaray.metrics import REFER
from afaray.results.resampling import unit_numbers

CONFIDENCE = 0.9


@dataclass(frozen=True)
class FloorCheck:
    score: str
    required: float
    n_cases: int
    """The rows that the score is about, or their units."""
    n_right: float
    """A unit counts with the share of its rows that are right."""

    @property
    def low(self) -> float:
        """Clopper and Pearson's one-sided bound."""
        return _lower_bound(self.n_right, self.n_cases)

    @property
    def falls_short(self) -> bool:
        return self.n_right < self.required * self.n_cases - 1e-9

    @property
    def is_refuted(self) -> bool:
        """Whether it falls short by more than chance explains."""
        return 1 - _lower_bound(self.n_cases - self.n_right, self.n_cases) < self.required

    def in_words(self) -> str:
        aim = "find" if self.score == "sensitivity" else "raise no alarm for"
        cases = "positive cases" if self.score == "sensitivity" else "negative cases"
        return (
            f"It is required to {aim} {100 * self.required:g} % of the {cases} ({self.score}). It did so for "
            f"{round(self.n_right, 1):,g} of {self.n_cases:,}, so with {100 * CONFIDENCE:g} % confidence the true "
            f"share is at least {rounded_down(self.low)}."
        ) + " These cases alone do not confirm the requirement." * (self.low < self.required and not self.falls_short)

    def warning(self) -> str:
        """Empty unless the rows speak against the floor."""
        if not self.falls_short:
            return ""
        chance = "Chance is unlikely to explain that: do not rely on it" if self.is_refuted else "That may be chance"
        return (
            f"It fell short of the required {self.score} of {100 * self.required:g} %, with "
            f"{rounded_down(self.n_right / self.n_cases)}. {chance}. Check it on more cases before use."
        )


def floor_check(
    require: Mapping[str, float], labels: np.ndarray, predictions: np.ndarray, positive: int, units: np.ndarray | None
) -> FloorCheck | None:
    """`require` is as a spec writes it. None if no row is of the kind that it is about."""
    ((score, required),) = require.items()
    covered = (labels == positive) == (score == "sensitivity")
    if not covered.any():
        return None
    right = ((predictions == positive) == (labels == positive)) | (predictions == REFER)
    unit_of = unit_numbers(int(covered.sum()), None if units is None else units[covered])
    shares = np.bincount(unit_of, right[covered]) / np.bincount(unit_of)
    return FloorCheck(score, required, len(shares), float(shares.sum()))


def rounded_down(share: float) -> str:
    return f"{math.floor(1000 * share + 1e-9) / 10:g} %"


def _lower_bound(n_right: float, n_cases: int) -> float:
    return float(betaincinv(n_right, n_cases - n_right + 1, 1 - CONFIDENCE)) if n_right > 0 else 0.0
