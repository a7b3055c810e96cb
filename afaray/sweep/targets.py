"""Finds the alpha at which a policy spends a wanted average."""

import math
from collections.abc import Callable, Sequence

TOLERANCE = 0.1
_CLOSE_ENOUGH = 0.01
_MOST_TRIES = 14
_STRIDE = 4.0


def target_met(spend: float, target: float) -> bool:
    return abs(spend - target) <= TOLERANCE * target * (1 + 1e-9)


def nearest_alpha(spend_at: Callable[[float], float], target: float, alphas: Sequence[float]) -> float:
    """The one of `alphas` whose spend is nearest; of two as near, the higher."""
    return min(alphas, key=lambda alpha: (abs(spend_at(alpha) - target), -alpha))


def search_alpha(spend_at: Callable[[float], float], target: float, start: float) -> float:
    """Stride away from `start` until the target is bracketed, then bisect the logarithm. Spend falls as alpha rises."""
    spends: dict[float, float] = {}
    low, high, alpha, stride = 0.0, math.inf, start, _STRIDE
    for _ in range(_MOST_TRIES):
        spends[alpha] = spend_at(alpha)
        if abs(spends[alpha] - target) <= _CLOSE_ENOUGH * target:
            break
        low, high = (alpha, high) if spends[alpha] > target else (low, alpha)
        if low and high < math.inf:
            alpha = math.sqrt(low * high)
        else:
            alpha = alpha * stride if low else alpha / stride
            stride *= 2
    return nearest_alpha(spends.__getitem__, target, list(spends))
