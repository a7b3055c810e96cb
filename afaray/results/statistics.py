"""Intervals, as pure functions on arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from afaray.errors import InputError

RESAMPLES = 10_000
_DRAWS_PER_PASS = 1 << 22


def interval(values: ArrayLike, level: float = 0.95) -> tuple[float, float]:
    """A confidence interval `(low, high)` for the mean of `values`, one for each seed.

    It is the bootstrap standard error (10,000 resamples) times sqrt(n / (n - 1)) times Student's t. With few seeds the
    plain percentile bootstrap is far too narrow. For a paired comparison pass the differences. Fewer than two values,
    or a NaN among them, give `(nan, nan)`. The same values, in any order, always give the same interval.
    """
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, not {level!r}. For a 95 % interval give 0.95.")
    sample = np.asarray(values, dtype=np.float64)
    if sample.ndim != 1:
        raise InputError(f"interval takes one number for each seed, not an array of shape {sample.shape}.")
    n = len(sample)
    if n < 2 or not np.isfinite(sample).all():
        return math.nan, math.nan
    sample = np.sort(sample)
    if sample[0] == sample[-1]:
        return float(sample[0]), float(sample[0])
    error = float(_resampled_means(sample, np.random.default_rng(0)).std())
    half_width = error * math.sqrt(n / (n - 1)) * float(stdtrit(n - 1, (1 + level) / 2))
    return float(sample.mean()) - half_width, float(sample.mean()) + half_width


def _resampled_means(sample: np.ndarray, random: np.random.Generator) -> np.ndarray:
    per_pass = max(1, _DRAWS_PER_PASS // len(sample))
    sizes = [min(per_pass, RESAMPLES - start) for start in range(0, RESAMPLES, per_pass)]
    return np.concatenate([random.choice(sample, (size, len(sample))).mean(1) for size in sizes])
