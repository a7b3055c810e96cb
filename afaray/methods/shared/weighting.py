"""Clipped inverse-probability weights (thesis Def. 4.4)."""

from torch import Tensor


def clipped_weights(probabilities: Tensor, min_probability: float, max_weight: float) -> Tensor:
    return (1 / probabilities.clamp(min=min_probability)).clamp(max=max_weight)
