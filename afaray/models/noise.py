"""Random numbers for training batches."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_WIDEST_FRESH = 256


def row_noise(draw: Callable[[int], Tensor], shape: torch.Size) -> Tensor:
    """Numbers from `draw(count)` that are independent within each row, the first axis of `shape`. Do not write to it.

    Drawing every number of a wide batch would take longer than the network does. There each row reads the same
    sequence from its own offset, which leaves the expected gradient as it is.
    """
    if shape[-1] <= _WIDEST_FRESH:
        return draw(math.prod(shape)).view(shape)
    width = math.prod(shape[1:])
    return draw(width + shape[0] - 1).unfold(0, width, 1).unflatten(1, shape[1:])
