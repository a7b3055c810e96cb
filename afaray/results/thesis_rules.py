"""The thesis's own error bars, for redrawing its figures. None of them is a 95 % interval over seeds."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import bootstrap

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
    sample, low, high = np.sort(np.asarray(values, dtype=np.float64)), math.nan, math.nan
    if len(sample) > 1:
        found = bootstrap(
            [sample], np.mean, n_resamples=RESAMPLES, batch=100, confidence_level=level, method="percentile", rng=0
        )
        low, high = map(float, found.confidence_interval)
    return Estimate(float(sample.mean()), low, high, len(sample), "rows of policy, data set and seed")
