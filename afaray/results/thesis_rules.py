"""The thesis's own error bars, for redrawing its figures. None of them is a 95 % interval over seeds."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from afaray.results.statistics import RESAMPLES, Estimate, check_level, mean


def one_deviation(values: ArrayLike) -> Estimate:
    """The mean of `values` [seeds], plus and minus one sample standard deviation (Figures 5.1 to 5.4)."""
    sample = np.asarray(values, dtype=np.float64)
    centre = float(sample.mean()) if len(sample) else math.nan
    spread = float(sample.std(ddof=1)) if len(sample) > 1 else math.nan
    return Estimate(centre, centre - spread, centre + spread, len(sample))


def across_data_sets(means: ArrayLike, level: float = 0.95) -> Estimate:
    """An interval across `means` [data sets] (Figure 5.9). It shows how data sets differ, and ignores the seeds."""
    return replace(mean(means, level), unit="data set means")


def over_rows(values: ArrayLike, level: float = 0.95) -> Estimate:
    """The percentile bootstrap of the mean of `values` [rows], one for each policy, data set and seed (Figure 5.10).

    It treats the rows as independent although policies share a seed's split and judge, so it can be too narrow.
    """
    check_level(level)
    sample, random = np.sort(np.asarray(values, dtype=np.float64)), np.random.default_rng(0)
    low = high = math.nan
    if len(sample) > 1:
        means = [random.choice(sample, (100, len(sample))).mean(1) for _ in range(RESAMPLES // 100)]
        low, high = map(float, np.quantile(means, [(1 - level) / 2, (1 + level) / 2]))
    return Estimate(float(sample.mean()), low, high, len(sample), "rows of policy, data set and seed")
