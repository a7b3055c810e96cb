"""Numbers such as -999 that stand for "unknown". One is taken so only where it lies far from a column's others."""

import numpy as np

_NINES = [*(10.0**digits - 1 for digits in range(3, 10)), 999.9, 9999.9, 999.99, 9999.99, 888, 8888, 7777]
_USUAL = np.array([*_NINES, *(-mark for mark in _NINES), -99, -99.9, -99.99])
# These are also everyday values, so one of them alone is an outlier.
_SHORT, _FEWEST_SHORT = np.array([99, 99.9, -9]), 3
_ALL = np.concatenate([_USUAL, _SHORT])
# The gap, in ranges of the other values. Measurements often have a long tail above, and seldom one below.
_GAP_BELOW, _GAP_ABOVE = 0.5, 1.5


def find_marks(values: np.ndarray) -> list[float]:
    """The marks among a column's `values`."""
    if not np.isin([np.fmin.reduce(values), np.fmax.reduce(values)], _ALL).any():
        return []
    found, counts = np.unique(values[np.isin(values, _ALL)], return_counts=True)
    found = found[~np.isin(found, _SHORT) | (counts >= _FEWEST_SHORT)]
    others = values[~np.isin(values, found) & ~np.isnan(values)]
    return found[_lie_far(found, others.min(), others.max())].tolist() if len(others) else []


def later_marks(low: float, high: float) -> list[float]:
    """All the numbers that `are_marks` finds."""
    return _USUAL[are_marks(_USUAL, low, high)].tolist()


def are_marks(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which later `values` are marks, in a column whose values lay between `low` and `high`."""
    return np.isin(values, _USUAL) & _lie_far(values, low, high)


def _lie_far(values: np.ndarray, low: float, high: float) -> np.ndarray:
    span = high - low
    below = (values < 0) & ((low >= 0) | (values < low - np.where(values > -99, _GAP_ABOVE, _GAP_BELOW) * span))
    return below | ((values > high + _GAP_ABOVE * span) & (span > 0))
