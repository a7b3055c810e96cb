"""Nearest training rows, with the search split over those rows."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from afaray.shards.pool import Shards
from afaray.shards.screen import Screen

# A row's rank is one integer: its distance in units of 2^-20, then its index. So ties go to the lowest index, rounding
# noise breaks no tie, and the order of merging cannot matter.
_DISTANCE_UNIT = 2.0**-20
_INDEX_BITS = 31
_NOTHING_SHARED = 2.0**31
_CHUNKS = 16
_FEWEST_ROWS, _MOST_ROWS = 256, 1024
_FEWEST_CHUNKS_TO_SCREEN = 20
_DENSEST_SCREENED = 0.5


class _Searcher:
    def __init__(self, chunks: list[tuple[int, Tensor, Tensor | None]], weights: Tensor) -> None:
        self._weights, self._complete = weights, chunks[0][2] is None
        self._chunks = []
        for start, points, present in chunks:
            has = torch.ones_like(points).double() if present is None else present.double()
            points = points.double() * has
            terms = torch.stack([points.square(), -2 * points, *([] if present is None else [has])])
            self._chunks.append((start, terms.mT.contiguous()))
        long = self._complete and len(chunks) >= _FEWEST_CHUNKS_TO_SCREEN
        self._screen = Screen([terms.flatten(0, 1) for _, terms in self._chunks]) if long else None

    def __call__(self, queries: np.ndarray, seen: np.ndarray, k: int) -> np.ndarray:
        columns = torch.tensor(seen.any(0)).nonzero()[:, 0]
        whole_mask = torch.tensor(seen).double()
        whole_values = torch.tensor(queries).double() * whole_mask
        mask, values = whole_mask[:, columns], whole_values[:, columns]
        factors, counted = torch.cat([mask, values, values.square()], 1), mask * self._weights[columns]
        # On complete rows a query's own squares are the same for all, and are added only to the few that matter.
        own, n_seen = values.square().sum(1, keepdim=True) * self._complete, counted.sum(1, keepdim=True)
        sparse = mask.sum() <= _DENSEST_SCREENED * mask.numel()
        least = self._screen.of(torch.cat([whole_mask, whole_values], 1)) if self._screen and sparse else None
        nearest = np.empty((len(queries), 0), np.int64)
        for number, (start, all_terms) in enumerate(self._chunks):
            limits = _limits(torch.tensor(nearest.max(1))) if nearest.shape[1] == k else None
            some: Tensor | slice = slice(None)
            # Until k chunks are through, most queries find something in the next.
            if least and limits is not None and number >= k:
                some = (least(number) < limits * n_seen - own).nonzero()[:, 0]
            terms = all_terms.index_select(1, columns)
            squares = factors[some, : len(terms) * len(columns)] @ terms.flatten(0, 1)
            shared = n_seen[some] if self._complete else counted @ terms[2]
            if limits is None:
                keys = _keys(squares + own, shared, start + torch.arange(squares.shape[1])).numpy()
                nearest = _lowest(np.hstack([nearest, keys]), k)
            elif len(squares):
                keys = _nearer_keys(squares, own[some], shared, start, limits[some])
                rows = torch.arange(len(nearest))[some].numpy()
                nearest[rows] = _lowest(np.hstack([nearest[rows], keys]), k)
        return nearest


def _keys(squares: Tensor, shared: Tensor, indices: Tensor) -> Tensor:
    distances = (squares / (shared * _DISTANCE_UNIT)).round_().clamp_(0, _NOTHING_SHARED - 1)
    return (distances.masked_fill_(shared == 0, _NOTHING_SHARED).long() << _INDEX_BITS) + indices


def _limits(worst: Tensor) -> Tensor:
    """[queries, 1]: the distance that a row must be under to displace each query's `worst` key so far."""
    distances = (worst >> _INDEX_BITS).double()[:, None]
    # Only a distance that rounds lower can win, since these rows come later.
    return (distances - 0.25).where(distances < _NOTHING_SHARED, torch.inf) * _DISTANCE_UNIT


def _nearer_keys(squares: Tensor, own: Tensor, shared: Tensor, start: int, limits: Tensor) -> np.ndarray:
    """The keys of the few rows that are within each query's limit, padded with the highest."""
    nearer = squares.numpy() < (limits * shared).sub_(own).numpy()
    queries, places = np.divmod(np.flatnonzero(nearer), squares.shape[1])
    ranks = np.arange(len(queries)) - queries.searchsorted(queries)
    keys = np.full((len(limits), ranks.max(initial=0) + 1), np.iinfo(np.int64).max)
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
