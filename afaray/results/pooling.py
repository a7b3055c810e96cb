"""Estimates across data sets, as pure functions. Seeds are resampled within data sets; the data sets stay fixed.

Every argument is a list with one array for each data set, seeds first. Data sets may differ in their number of seeds.
"""

from collections.abc import Sequence

import numpy as np

from afaray.results.statistics import Estimate, bootstrap, unseen_share, widened_for_a_share

_VALUES_PER_PASS = 1 << 20


def pooled_mean(values: Sequence[np.ndarray], level: float = 0.95) -> Estimate:
    """The mean over data sets of each one's mean of `values` [seeds]."""

    def statistic(shares: Sequence[np.ndarray]) -> np.ndarray:
        return np.mean([share @ of_data for share, of_data in zip(shares, values, strict=True)], 0)

    return bootstrap(statistic, [len(of_data) for of_data in values], level)


def ranks(gains: np.ndarray) -> np.ndarray:
    """The ranks within `gains` [..., methods], 1 for the highest. Ties share the mean of their ranks."""
    own, others = gains[..., :, None], gains[..., None, :]
    return np.where(np.isnan(gains).any(-1, keepdims=True), np.nan, 0.5 + _wins(others, own).sum(-1))


def average_ranks(gains: Sequence[np.ndarray], level: float = 0.95) -> list[Estimate]:
    """Each method's rank within a seed, averaged over seeds and then data sets. A data set is [seeds, methods].

    Resampling a rank that never changed finds no doubt at all. So an interval reaches at least as far as a change of
    one place would take it, in the largest share of seeds that Wilson's interval allows to have gone unseen.
    """
    ranked = [ranks(of_data) for of_data in gains]
    n_methods = ranked[0].shape[1]
    unseen = unseen_share(_trials(ranked), level)
    means = [pooled_mean([of_data[:, method] for of_data in ranked], level) for method in range(n_methods)]
    return [rank.reaching(rank.value - unseen, rank.value + unseen).clipped(1, n_methods) for rank in means]


def interquartile_mean(scores: Sequence[np.ndarray], level: float = 0.95) -> Estimate:
    """The mean of the middle half of all `scores` [seeds], each data set weighing the same.

    A score on a quartile counts in part, so exactly half of the weight is kept.
    """
    pooled = np.concatenate(scores)
    order = np.argsort(pooled)
    per_pass = max(1, _VALUES_PER_PASS // len(pooled))

    def statistic(shares: Sequence[np.ndarray]) -> np.ndarray:
        means = []
        for start in range(0, len(shares[0]), per_pass):
            weights = np.hstack([share[start : start + per_pass] for share in shares])[:, order] / len(scores)
            kept = np.diff(weights.cumsum(1).clip(0.25, 0.75), prepend=0.25)
            means.append(2 * kept @ pooled[order])
        return np.concatenate(means)

    return bootstrap(statistic, [len(of_data) for of_data in scores], level)


def probability_of_improvement(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], level: float = 0.95
) -> Estimate:
    """The chance that `first` [seeds] is above `second` [seeds] on one data set and seed. A tie counts half."""
    wins = [
        np.where(np.isnan(one + other), np.nan, _wins(one, other)) for one, other in zip(first, second, strict=True)
    ]
    return widened_for_a_share(pooled_mean(wins, level), _trials(wins), level)


def _trials(values: Sequence[np.ndarray]) -> float:
    """How many seeds of equal weight these are worth."""
    return len(values) ** 2 / sum(1 / len(of_data) for of_data in values)


def _wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # The same score may be summed in two orders.
    return np.where(np.isclose(first, second, rtol=1e-12, atol=0), 0.5, first > second)
