"""Recognises the rows that a policy learnt from, wherever they stand in a later table, without keeping them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import pdtrc
from torch import Tensor

from afaray.data.copies import repeats_by_chance, row_hashes
from afaray.problem import Split

# Hashes are cut short, so that a row cannot be worked out from one. One new row in 2**17 then passes for a seen one.
_SPARE_BITS = 17
_BEYOND_CHANCE = 1.25
_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class SeenRows:
    marks: Tensor
    """[distinct rows] int64: the first `bits` bits of each one's hash."""
    bits: int
    chance: float
    """The share of new rows that would equal a seen one anyway, as where a table has a few yes/no columns."""

    @staticmethod
    def of(unfilled: Split) -> "SeenRows":
        parts = (unfilled.train, unfilled.validation)
        values, labels = torch.cat([rows.values for rows in parts]), torch.cat([rows.labels for rows in parts])
        bits = math.ceil(math.log2(len(labels))) + _SPARE_BITS
        # A row of the table had only the earlier half to repeat, on average. A new row has all of them.
        chance = 2 * repeats_by_chance(values.numpy(), labels.numpy()) / len(labels) + 2.0**-_SPARE_BITS
        return SeenRows(torch.from_numpy(np.unique(_marks(values, bits))), bits, chance)

    def among(self, values: Tensor) -> Tensor:
        """[rows] bool. None is marked unless there are more of them than chance explains."""
        found = np.isin(_marks(values, self.bits), self.marks.numpy())
        by_chance = pdtrc(max(0, found.sum() - 1), _BEYOND_CHANCE * self.chance * len(found))
        return torch.from_numpy(found & (by_chance < _SIGNIFICANCE))


def _marks(values: Tensor, bits: int) -> np.ndarray:
    return (row_hashes(values.numpy()) >> np.uint64(64 - bits)).astype(np.int64)
