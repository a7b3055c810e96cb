"""The interval for new cases: one trained policy, with its test rows or `split_by` units resampled."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import ndtr, stdtrit

from afaray import metrics
from afaray.results import intervals
from afaray.results.intervals import Sample
from afaray.results.statistics import Estimate, check_level, unseen_share, widened_for_a_share

RESAMPLES = 2000
NEEDS_PROBABILITIES = ("auroc", "average_precision", "log_loss")
_VALUES_PER_PASS = 1 << 22
# Scores that rank rows are computed afresh for each resample, so large tables get fewer: down to this many.
_FEWEST_RESAMPLES = 200
_RATINGS_IN_ALL = 4_000_000


def for_new_cases(
    labels: np.ndarray,
    predictions: np.ndarray,
    n_classes: int,
    *,
    probabilities: np.ndarray | None = None,
    costs: np.ndarray | None = None,
    units: np.ndarray | None = None,
    positive: int | None = None,
    error_costs: np.ndarray | None = None,
    refers: bool = False,
    level: float = 0.95,
    resamples: int = RESAMPLES,
) -> dict[str, Estimate]:
    """Each score that applies, and `mean_cost` if `costs` are given, with a percentile bootstrap interval.

    `labels`, `predictions`, `costs` and `units` are [rows], and `probabilities` [rows, classes]. The rows of a unit are
    drawn together. Every interval allows for mistakes that the rows happen to lack.
    """
    check_level(level)
    unit_of = np.arange(len(labels)) if units is None else np.unique(units, return_inverse=True)[1]
    n_units, random = int(unit_of.max()) + 1, np.random.default_rng(0)
    tallies = confusion_by_unit(unit_of, labels, predictions, n_classes)
    passes = [
        metrics.from_confusion(totals.reshape(len(totals), n_classes, -1), positive, error_costs, refers)
        for totals in _totals(tallies, resamples, random)
    ]
    # In each of these arrays the rows as they are come first, and the resamples follow.
    drawn = {name: np.concatenate([scores[name] for scores in passes]) for name in passes[0]}
    if probabilities is not None:
        each = [
            metrics.scores(labels[rows], probabilities[rows, None], predictions[rows, None], positive)
            for rows in _row_samples(unit_of, probabilities.size, resamples, random)
        ]
        drawn |= {name: np.concatenate([scores[name] for scores in each]) for name in NEEDS_PROBABILITIES}
    if costs is not None:
        samples = _row_samples(unit_of, len(costs), resamples, random)
        drawn["mean_cost"] = np.array([costs[rows].mean() for rows in samples])

    unit = "test rows" if units is None else "split_by units"
    estimates = {
        name: Estimate(float(values[0]), *_percentiles(values[1:], n_units, level), n_units, unit)
        for name, values in drawn.items()
        if np.isfinite(values[0])
    }
    rows, cases = (Sample.of(labels, n_classes, each, positive, error_costs) for each in (None, units))
    return {
        name: _with_floor(intervals.of_score(found, name, cases, level), name, rows, level)
        for name, found in estimates.items()
    }


def confusion_by_unit(
    unit_of: np.ndarray, labels: np.ndarray, predictions: np.ndarray, n_classes: int
) -> sparse.csr_array:
    """[units, places]: each unit's flattened confusion table."""
    places, shape = (
        metrics.confusion_place(labels, predictions, n_classes),
        (unit_of.max() + 1, n_classes * (n_classes + 1)),
    )
    return sparse.csr_array((np.ones(len(labels), np.int64), (unit_of, places)), shape)


def _with_floor(found: Estimate, name: str, rows: Sample, level: float) -> Estimate:
    """Resampling cannot draw a mistake that the test rows lack, so it is too sure of a score that is nearly perfect."""
    if name == "error_cost" and rows.error_costs is not None:
        return found.reaching(found.low, found.value + rows.doubt(name, level)).clipped(0, rows.highest(name))
    if name == "log_loss":
        return found.reaching(found.low, found.value + rows.doubt(name, level))
    if name == "auroc":  # Wilson's interval would be twice as wide as need be
        return found.reaching(found.value * (1 - unseen_share(rows.trials(name), level)), found.high)
    return widened_for_a_share(found, rows.trials(name), level) if intervals.is_share(name) else found


def _totals(tallies: sparse.csr_array, resamples: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The sum of the lines of `tallies`, and then of resamples of them, some [resamples, columns] at a time."""
    n_units, n_columns = tallies.shape
    yield tallies.sum(0)[None]
    # Units with the same tally are drawn as one kind, so a million rows take no longer than a hundred.
    fingerprints = tallies @ random.integers(1 << 40, size=n_columns)
    _, first, counts = np.unique(fingerprints, return_index=True, return_counts=True)
    per_pass = max(1, _VALUES_PER_PASS // max(len(first), n_columns))
    for start in range(0, resamples, per_pass):
        yield random.multinomial(n_units, counts / n_units, min(per_pass, resamples - start)) @ tallies[first]


def _row_samples(unit_of: np.ndarray, work: int, resamples: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    rows, n_units = np.arange(len(unit_of)), unit_of.max() + 1
    yield rows
    for _ in range(min(resamples, max(_FEWEST_RESAMPLES, _RATINGS_IN_ALL * resamples // RESAMPLES // work))):
        yield rows.repeat(np.bincount(random.integers(n_units, size=n_units), minlength=n_units)[unit_of])


def _percentiles(values: np.ndarray, n: int, level: float) -> tuple[float, float]:
    """Hesterberg's expanded percentiles, which make up for a small number `n` of units."""
    values = values[np.isfinite(values)]
    if n < 2 or not len(values):
        return math.nan, math.nan
    tail = ndtr(-math.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 + level) / 2))
    low, high = np.quantile(values, [tail, 1 - tail])
    return float(low), float(high)
