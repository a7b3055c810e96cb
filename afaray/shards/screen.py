"""A quick bound by which a neighbour search skips chunks. It is never too high, so it changes no answer."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

_ROUNDING = torch.finfo(torch.float32).eps


class Screen:
    """Multiplies in float32, and only by the factors that are not 0: several times as fast as the exact product."""

    def __init__(self, chunks: list[Tensor]) -> None:
        """Each chunk is [terms, rows]."""
        self._chunks = [terms.float() for terms in chunks]
        self._largest = torch.stack([terms.abs().amax(1) for terms in chunks]).amax(0)

    def of(self, factors: Tensor) -> Callable[[int], Tensor]:
        """From a chunk's number to [queries, 1], a bound under every entry of `factors` [queries, terms] @ chunk."""
        queries, terms = factors.nonzero().T.contiguous()
        starts, weights = torch.searchsorted(queries, torch.arange(len(factors))), factors[queries, terms].float()
        errors = _ROUNDING * ((factors != 0).sum(1) + 2) * (factors.abs() @ self._largest)

        def least(number: int) -> Tensor:
            sums = functional.embedding_bag(terms, self._chunks[number], starts, mode="sum", per_sample_weights=weights)
            return (sums.amin(1) - errors)[:, None]

        return least
