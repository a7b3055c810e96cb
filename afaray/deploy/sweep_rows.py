"""Recognises a sweep's test rows in any order, without keeping them.

A row's random choices, and the last bits of its scores, depend on its place in a chunk. So the sweep's actions are
only repeated if its rows are played in its order.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from afaray.problem import Rows


@dataclass(frozen=True, eq=False)
class SweepRows:
    digest: str
    """Of all the values, with the rows sorted by their content."""
    ranks: Tensor
    """[rows] int64, in the order of play: each row's place in that sorting."""
    blocked: Tensor | None
    """[rows, actions] bool, in the order of play: what missingness at test time took away."""
    drawn: Tensor | None = None
    """[empty cells], in the order of play: the values that `empty: fill` gave them."""

    def order_of_play(self, values: Tensor) -> Tensor | None:
        """The indices that put `values` in the sweep's order, or None if these are other rows."""
        if len(values) != len(self.ranks):
            return None
        keys = _keys(values)
        by_content = keys.argsort(kind="stable")
        if _digest(keys[by_content]) != self.digest:
            return None
        order = by_content[self.ranks.numpy()]
        # Equal rows are taken to come in the source's order, unless the table is in the sweep's already.
        return torch.arange(len(values)) if (keys[order] == keys).all() else torch.from_numpy(order)


def remember(unfilled: Rows, filled: Rows, masked: Rows) -> SweepRows:
    """From the test rows as the source has them, once their gaps are filled, and as they were played."""
    keys, by_position = _keys(unfilled.values), unfilled.positions.numpy().argsort()
    by_content = by_position[keys[by_position].argsort(kind="stable")]
    ranks = torch.from_numpy(by_content.argsort())
    blocked, drawn = filled.available & ~masked.available, filled.values[unfilled.values.isnan()]
    return SweepRows(
        _digest(keys[by_content]), ranks, blocked if blocked.any() else None, None if drawn.isnan().all() else drawn
    )


def _keys(values: Tensor) -> np.ndarray:
    """[rows]: each row as one string of bytes, with one spelling of zero and of NaN."""
    cells = values.flatten(1).numpy()
    if cells.dtype.kind == "f":
        cells = np.nan_to_num(cells + 0.0, nan=np.inf).astype("<f4")
    return np.ascontiguousarray(cells).view(f"V{cells.shape[1] * cells.itemsize}")[:, 0]


def _digest(keys: np.ndarray) -> str:
    return hashlib.sha256(keys.tobytes()).hexdigest()
