"""Nearest training rows, with the search split over those rows."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from afaray.shards.pool import Shards

# A row's rank is one integer: its distance in units of 2^-20, then its index. So ties go to the lowest index, rounding
# noise breaks no tie, and the order of merging cannot matter.
_DISTANCE_UNIT = 2.0**-20
_INDEX_BITS = 31
_NOTHING_SHARED = 2.0**31
_CHUNKS = 16
_FEWEST_ROWS, _MOST_ROWS = 256, 1024


class _Searcher:
    def __init__(self, chunks: list[tuple[int, Tensor, Tensor | None]], weights: Tensor) -> None:
        self._weights = weights
        self._chunks = []
        for start, points, present in chunks:
            has = torch.ones_like(points).double() if present is None else present.double()
            points = points.double() * has
            terms = torch.cat([points.square(), -2 * points, *([] if present is None else [has])], 1)
            self._chunks.append((start + torch.arange(len(points)), terms.T.contiguous(), present is not None))

    def __call__(self, queries: np.ndarray, seen: np.ndarray, k: int) -> np.ndarray:
        mask = torch.tensor(seen).double()
        values = torch.tensor(queries).double() * mask
        factors = torch.cat([mask, values, values.square()], 1)
        counted = mask * self._weights
        width = mask.shape[1]
        ranks = []
        for indices, terms, incomplete in self._chunks:
            squares = factors[:, : len(terms)] @ terms
            if incomplete:
                shared = counted @ terms[2 * width :]
            else:
                squares += values.square().sum(1, keepdim=True)
                shared = counted.sum(1, keepdim=True)
            distances = squares.div_(shared * _DISTANCE_UNIT).round_().clamp_(0, _NOTHING_SHARED - 1)
            keys = distances.masked_fill_(shared == 0, _NOTHING_SHARED).long() << _INDEX_BITS
            ranks.append(_lowest(keys.add_(indices).numpy(), k))
        return _lowest(np.hstack(ranks), k)


def _lowest(keys: np.ndarray, k: int) -> np.ndarray:
    return keys if keys.shape[1] <= k else np.partition(keys, k - 1, axis=1)[:, :k]


class NeighbourSearch:
    """Ranks rows by their mean squared difference from a query, over the columns that both have (thesis Def. 4.7).

    `points` is [rows, columns]. `present` marks the cells that exist; None means all. `weights` says how much each
    column counts in the mean's divisor, so that the several columns of a one-hot code can count as one.
    """

    def __init__(self, points: Tensor, present: Tensor | None, shards: Shards, weights: Tensor | None = None) -> None:
        weights = torch.ones(points.shape[1]) if weights is None else weights
        size = min(_MOST_ROWS, max(_FEWEST_ROWS, math.ceil(len(points) / _CHUNKS)))
        chunks = [
            (int(index[0]), points[index], None if present is None else present[index])
            for index in torch.arange(len(points)).split(size)
        ]
        shares = shards.deal(len(chunks))
        self._n_shards = len(shares)
        self._team = shards.team([partial(_Searcher, [chunks[n] for n in share], weights.double()) for share in shares])

    def nearest(self, queries: Tensor, seen: Tensor, k: int) -> Tensor:
        """[queries, k] row indices, nearest first; all rows if there are fewer than k."""
        keys = np.hstack(self._team([(queries.numpy(), seen.numpy(), k)] * self._n_shards))
        return torch.from_numpy(np.sort(keys, axis=1)[:, :k] & ((1 << _INDEX_BITS) - 1))
