"""The bootstrap of one table's rows, in which the rows of a unit are drawn together."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, stdtrit

# Units come from `split_by`, and also from copies of a row.
RELATED_ROWS = "sets of related rows"
RESAMPLES = 2000
VALUES_PER_PASS = 1 << 22
# Large tables get fewer resamples: down to this many.
_FEWEST_RESAMPLES = 200
_VALUES_IN_ALL = 4_000_000


def unit_numbers(n_rows: int, units: np.ndarray | None) -> np.ndarray:
    """[rows], from 0 and without gaps. Without `units`, each row is its own."""
    return np.arange(n_rows) if units is None else np.unique(units, return_inverse=True)[1]


def unit_name(units: np.ndarray | None) -> str:
    return "test rows" if units is None else RELATED_ROWS


def row_weights(unit_of: np.ndarray, work: int, resamples: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """How often each row is drawn, some [resamples, rows] at a time. The rows as they are come first.

    `work` counts the values that one resample goes through.
    """
    n_units, per_pass = unit_of.max() + 1, max(1, VALUES_PER_PASS // 4 // len(unit_of))
    resamples = min(resamples, max(_FEWEST_RESAMPLES, _VALUES_IN_ALL * resamples // RESAMPLES // work))
    yield np.ones((1, len(unit_of)))
    for start in range(0, resamples, per_pass):
        draws = random.integers(n_units, size=(min(per_pass, resamples - start), n_units))
        draws += n_units * np.arange(len(draws))[:, None]
        yield np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)[:, unit_of].astype(np.float64)


def means(values: np.ndarray, unit_of: np.ndarray, resamples: int, random: np.random.Generator) -> np.ndarray:
    """Of `values` [rows] as they are, and then of each resample."""
    passes = row_weights(unit_of, len(values), resamples, random)
    return np.concatenate([weights @ values / weights.sum(1) for weights in passes])


def percentiles(values: np.ndarray, n: int, level: float) -> tuple[float, float]:
    """Hesterberg's expanded percentiles, which make up for a small number `n` of units."""
    values = values[np.isfinite(values)]
    if n < 2 or not len(values):
        return math.nan, math.nan
    tail = ndtr(-math.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 + level) / 2))
    low, high = np.quantile(values, [tail, 1 - tail])
    return float(low), float(high)
