"""What the training rows looked like, kept so that a policy can say when a case is unlike them."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from afaray.problem import Problem, Rows

RARE_SHARE = 0.25
_TAIL = 0.002
_MOST_ROWS = 50_000
_MOST_CODES = 8
_ROWS_PER_CODE = 10


@dataclass(frozen=True, eq=False)
class Experience:
    n_rows: int
    counts: Tensor
    """[actions] int64: the training rows that had a value for each action."""
    low: Tensor
    """[columns]: the usual range, which leaves out the outer 0.2 % of each tail. NaN without any value."""
    high: Tensor
    codes: Tensor
    """[columns, 8], padded with NaN: the only values of a column that holds a few whole numbers."""

    def is_rare(self, action: int) -> bool:
        return int(self.counts[action]) < RARE_SHARE * self.n_rows

    def implausible(self, column: int, values: Tensor) -> Tensor:
        """Which numbers are so far from the training values that a slip or another unit is likelier."""
        if codes := self.codes_of(column):
            return ~torch.isin(values, torch.tensor(codes)) & ~values.isnan()
        low, high = float(self.low[column]), float(self.high[column])
        margin = (high - low) / 4
        # A long upper tail makes the margin wide, and must not excuse a value that is many times too small.
        return (values < (max(low - margin, low / 3) if low >= 0 else low - margin)) | (values > high + margin)

    def codes_of(self, column: int) -> list[float]:
        return self.codes[column][~self.codes[column].isnan()].tolist()


def experience_of(problem: Problem, train: Rows) -> Experience:
    had = train.available & (problem.unmasker.count(~train.values.isnan()) > 0)
    sample = train.values[:_MOST_ROWS].numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a column may be empty in every row
        low, high = torch.from_numpy(np.nanquantile(sample, [_TAIL, 1 - _TAIL], axis=0, method="nearest"))
    codes = np.full((sample.shape[1], _MOST_CODES), np.nan, np.float32)
    for place, column in enumerate(sample.T):
        seen = column[~np.isnan(column)]
        levels = np.unique(seen)
        if len(levels) <= min(_MOST_CODES, len(seen) / _ROWS_PER_CODE) and (levels == levels.round()).all():
            codes[place, : len(levels)] = levels
    return Experience(len(train), had.sum(0), low, high, torch.from_numpy(codes))
