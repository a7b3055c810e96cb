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
            terms = torch.stack([points.square(), -2 * points, *([] if present is None else [has])])
            self._chunks.append((start, terms.mT.contiguous()))

    def __call__(self, queries: np.ndarray, seen: np.ndarray, k: int) -> np.ndarray:
        columns = torch.tensor(seen.any(0)).nonzero()[:, 0]
        mask = torch.tensor(seen)[:, columns].double()
        values = torch.tensor(queries)[:, columns].double() * mask
        factors = torch.cat([mask, values, values.square()], 1)
        counted = mask * self._weights[columns]
        shared = counted.sum(1, keepdim=True)
        # On complete rows a query's own squares are the same for all, and are added only to the few that matter.
        own = values.square().sum(1, keepdim=True) * (len(self._chunks[0][1]) == 2)
        nearest = np.empty((len(queries), 0), np.int64)
        for start, all_terms in self._chunks:
            terms = all_terms.index_select(1, columns)
            squares = factors[:, : len(terms) * len(columns)] @ terms.flatten(0, 1)
            if len(terms) == 3:
                shared = counted @ terms[2]
            if nearest.shape[1] < k:
                keys = _keys(squares + own, shared, start + torch.arange(squares.shape[1])).numpy()
            else:
                keys = _nearer_keys(squares, own, shared, start, torch.tensor(nearest.max(1)))
            nearest = _lowest(np.hstack([nearest, keys]), k)
        return nearest


def _keys(squares: Tensor, shared: Tensor, indices: Tensor) -> Tensor:
    distances = (squares / (shared * _DISTANCE_UNIT)).round_().clamp_(0, _NOTHING_SHARED - 1)
    return (distances.masked_fill_(shared == 0, _NOTHING_SHARED).long() << _INDEX_BITS) + indices


def _nearer_keys(squares: Tensor, own: Tensor, shared: Tensor, start: int, worst: Tensor) -> np.ndarray:
    """The keys of the few rows that can displace each query's `worst` one so far, padded with the highest."""
    distances = (worst >> _INDEX_BITS).double()[:, None]
    # Only a distance that rounds lower can win, since these rows come later.
    limits = (distances - 0.25).where(distances < _NOTHING_SHARED, torch.inf) * _DISTANCE_UNIT
    nearer = squares.numpy() < (limits * shared).sub_(own).numpy()
    queries, places = np.divmod(np.flatnonzero(nearer), squares.shape[1])
    ranks = np.arange(len(queries)) - queries.searchsorted(queries)
    keys = np.full((len(worst), ranks.max(initial=0) + 1), np.iinfo(np.int64).max)
    found = torch.tensor(queries), torch.tensor(places)
    totals = squares[found] + own[found[0], 0]
    keys[queries, ranks] = _keys(totals, shared.expand_as(squares)[found], start + found[1]).numpy()
    return keys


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
