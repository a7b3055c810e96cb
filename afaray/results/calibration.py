"""Whether probabilities come true: a curve, its slope, and the Brier score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, stdtrit

from afaray.results.resampling import RESAMPLES, means, percentiles, unit_name, unit_numbers
from afaray.results.statistics import Estimate, unseen_share, widened_for_a_share

# Bins of equal size would spend nearly all their points on a rare class's probabilities near 0.
_EDGES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99])
_FEWEST_ROWS = 10
_MOST_CURVES = 4
# A probability of exactly 0 or 1 has no log-odds.
_SUREST = 1e-6
_LEVEL = 0.95


@dataclass(frozen=True)
class Curve:
    name: str | None
    """The class whose probability is checked. None stands for each row's likeliest class."""
    points: list[tuple[float, Estimate]]
    """For each bin its mean probability, and how often that came true."""
    slope: Estimate
    """Below 1 the probabilities are too extreme, and above 1 too timid. NaN where no finite slope fits best."""


@dataclass(frozen=True)
class Calibration:
    curves: list[Curve]
    brier: Estimate
    brier_of_guessing: float
    """Of giving every row the classes' shares."""

    def scores(self) -> dict[str, Estimate]:
        several = len(self.curves) > 1
        slopes = {"calibration_slope" + f"[{curve.name}]" * several: curve.slope for curve in self.curves}
        return {"brier": self.brier} | slopes

    def records(self) -> list[dict[str, Any]]:
        """The points of all curves."""
        return [
            {"class": curve.name, "said": said, "true": true.value, "low": true.low, "high": true.high, "n": true.n}
            for curve in self.curves
            for said, true in curve.points
        ]

    def in_words(self) -> str:
        slopes = [_slope_in_words(curve.slope) + f" for {curve.name}" * (len(self.curves) > 1) for curve in self.curves]
        return (
            f"The calibration slope is {', '.join(slopes)}. The Brier score is {self.brier.in_words()}, against "
            f"{self.brier_of_guessing:.3f} for knowing only how common each class is."
        )


def calibration(
    labels: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    positive: int | None = None,
    units: np.ndarray | None = None,
) -> Calibration:
    """Of the positive class. Without one, each of a few classes has its curve, and the Brier score sums over all."""
    probabilities, truths = probabilities.astype(np.float64), labels[:, None] == np.arange(len(classes))
    scored = list(range(len(classes))) if positive is None else [positive]
    if len(scored) <= _MOST_CURVES:
        checked = [(classes[label], probabilities[:, label], truths[:, label]) for label in scored]
        curves = [Curve(name, _points(said, true, units), slope(said, true, units)) for name, said, true in checked]
    else:
        said, true = probabilities.max(1), probabilities.argmax(1) == labels
        curves = [Curve(None, _points(said, true, units), slope(said, true, units))]
    errors = np.square(probabilities[:, scored] - truths[:, scored]).sum(1)
    return Calibration(curves, _brier(errors, min(2, len(scored)), units), float(truths[:, scored].var(0).sum()))


def slope(said: np.ndarray, true: np.ndarray, units: np.ndarray | None = None) -> Estimate:
    """Of the logistic regression of `true` [rows] on the log-odds of `said` (Cox 1958).

    Its variance is the larger of the model's own and the sandwich over units, which is too small with few events.
    """
    from scipy.optimize import minimize  # slow to import

    odds, unit_of = logit(said.clip(_SUREST, 1 - _SUREST)), unit_numbers(len(said), units)
    n_units = int(unit_of.max()) + 1
    if true.all() or not true.any() or odds[true].min() >= odds[~true].max() or odds[true].max() <= odds[~true].min():
        return Estimate(math.nan, math.nan, math.nan, n_units, unit_name(units))
    design = np.column_stack([np.ones(len(odds)), (odds - odds.mean()) / odds.std()])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = design @ weights
        return (np.logaddexp(0, fitted) - true * fitted).sum(), (expit(fitted) - true) @ design

    def information(weights: np.ndarray) -> np.ndarray:
        return design.T * (expit(design @ weights) * expit(-design @ weights)) @ design

    best = minimize(loss, np.zeros(2), jac=True, hess=information, method="trust-exact", options={"gtol": 1e-7}).x
    value, spread, half_width = float(best[1] / odds.std()), np.linalg.pinv(information(best))[1], math.nan
    if n_units > 1:
        pulls = np.bincount(unit_of, (true - expit(design @ best)) * (design @ spread))
        variance = max(spread[1], np.square(pulls).sum() * n_units / (n_units - 1))
        half_width = float(math.sqrt(variance) / odds.std() * stdtrit(n_units - 1, (1 + _LEVEL) / 2))
    return Estimate(value, value - half_width, value + half_width, n_units, unit_name(units))


def _slope_in_words(found: Estimate) -> str:
    if math.isnan(found.value):
        return "not defined on these rows"
    verdict = " (too extreme)" if found.high < 1 else " (too timid)" if found.low > 1 else ""
    return found.in_words(2) + verdict


def _brier(errors: np.ndarray, worst: float, units: np.ndarray | None) -> Estimate:
    """Its interval allows for a confident mistake that the rows happen to lack."""
    unit_of = unit_numbers(len(errors), units)
    drawn, n_units = means(errors, unit_of, RESAMPLES, np.random.default_rng(0)), int(unit_of.max()) + 1
    found = Estimate(float(drawn[0]), *percentiles(drawn[1:], n_units, _LEVEL), n_units, unit_name(units))
    return found.reaching(found.low, found.value + worst * unseen_share(len(errors), _LEVEL)).clipped(0, worst)


def _points(said: np.ndarray, true: np.ndarray, units: np.ndarray | None) -> list[tuple[float, Estimate]]:
    bins, points = np.unique(_EDGES.searchsorted(said), return_inverse=True)[1], []
    # The smallest bin joins its smaller neighbour, until all are large enough.
    while len(sizes := np.bincount(bins)) > 1 and sizes.min() < _FEWEST_ROWS:
        smallest, padded = int(sizes.argmin()), np.pad(sizes, 1, constant_values=len(said))
        bins -= bins >= smallest + (padded[smallest + 2] < padded[smallest])
    for members in (bins == number for number in range(len(sizes))):
        share, n = float(true[members].mean()), len(np.unique(units[members])) if units is not None else members.sum()
        point = Estimate(share, share, share, int(n), f"{unit_name(units)} (Wilson)")
        points.append((float(said[members].mean()), widened_for_a_share(point, n, _LEVEL)))
    return points
