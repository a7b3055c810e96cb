"""The last step of every interval of a score: it stays within the score's range, and it is never of zero width."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from afaray.metrics import LOSSES
from afaray.results.resampling import unit_numbers
from afaray.results.statistics import Estimate, unseen_share, widened_for_a_share


@dataclass(frozen=True, eq=False)
class Sample:
    """The test rows on which scores were measured, counted in independent cases: rows, or `split_by` units."""

    n_cases: float
    per_class: np.ndarray
    """[classes]. A unit counts for each class that it holds."""
    positive: int | None = None
    error_costs: np.ndarray | None = None
    whole_price: float = math.inf

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        n_classes: int,
        units: np.ndarray | None = None,
        positive: int | None = None,
        error_costs: np.ndarray | None = None,
        whole_price: float = math.inf,
    ) -> "Sample":
        cases = unit_numbers(len(labels), units)
        per_class = np.bincount(np.unique(cases * n_classes + labels) % n_classes, minlength=n_classes)
        return cls(int(cases.max()) + 1, per_class, positive, error_costs, whole_price)

    def trials(self, score: str) -> float:
        """The number of cases on which the score rests."""
        held = self.per_class[self.per_class > 0]
        if self.positive is not None and score in ("sensitivity", "average_precision", "specificity"):
            n_positive = self.per_class[self.positive]
            return max(1, min(self.n_cases, held.sum() - n_positive) if score == "specificity" else n_positive)
        if score == "auroc" and len(held) == 2:
            return held.min()
        if score in ("auroc", "f1_macro"):  # a mean over classes, in which a rare one weighs as much as a common one
            return min(self.n_cases, len(held) ** 2 / (1 / held).sum())
        return self.n_cases

    def highest(self, score: str) -> float:
        if score == "error_cost" and self.error_costs is not None:
            return float(self.error_costs.max())
        return 1 if is_share(score) else self.whole_price if score == "mean_cost" else math.inf

    def doubt(self, score: str, level: float = 0.95) -> float:
        """How far the score could be moved by a kind of case too rare to have been drawn."""
        return self._swing(score) * unseen_share(self.trials(score), level)

    def one_mistake(self, score: str) -> float:
        """How far the score moves if one more case goes wrong in the worst way."""
        return self._swing(score) / self.trials(score)

    def of_guessing(self, score: str) -> float:
        """What one answer for all cases can score at best. For F1 it is an upper bound."""
        shares = self.per_class / self.per_class.sum()
        if score == "error_cost" and self.error_costs is not None:
            return float((shares @ self.error_costs).min())
        if score == "average_precision" and self.positive is not None:
            return float(shares[self.positive])
        known = {"log_loss": entr(shares).sum(), "auroc": 0.5, "sensitivity": 1, "specificity": 1, "referred": 0}
        return float(known.get(score, shares.max()))

    def _swing(self, score: str) -> float:
        # Log loss has no ceiling, so a case that goes wrong is taken to cost what a blind guess does.
        return highest if math.isfinite(highest := self.highest(score)) else math.log(len(self.per_class))


def is_share(score: str) -> bool:
    return score not in (*LOSSES, "mean_cost")


def of_score(resampled: Estimate, score: str, sample: Sample, level: float = 0.95) -> Estimate:
    """Resamples that all agree show only that the rows held no surprise, so the interval then allows for one."""
    value = resampled.value
    if resampled.is_a_point and is_share(score):
        resampled = widened_for_a_share(resampled, sample.trials(score), level)
    elif resampled.is_a_point and score == "mean_cost":  # what all cases spend is nearly always a ceiling
        resampled = resampled.reaching(value * (1 - unseen_share(sample.n_cases, level)), value)
    else:
        resampled = resampled.never_a_point(sample.doubt(score, level))
    return resampled.clipped(0, max(value, sample.highest(score)))


def of_difference(resampled: Estimate, score: str, sample: Sample, level: float = 0.95) -> Estimate:
    highest = sample.highest(score)
    return resampled.never_a_point(sample.doubt(score, level)).clipped(-highest, highest)
