"""Recognises the table that a policy was made from, without keeping any of its rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.data.dataset import Dataset
from afaray.data.source import Part, Table


@dataclass(frozen=True, eq=False)
class SourceMark:
    n_rows: int
    checksums: Tensor
    """[columns] int64, the same for any order of the rows."""

    @staticmethod
    def of(dataset: Dataset) -> "SourceMark | None":
        table = dataset.recipe.source
        if not isinstance(table, Table):
            return None
        rows = dataset.rows(Part(table.values, table.labels, torch.arange(len(table.labels)).numpy()))
        return SourceMark(len(rows), _checksums(rows.values))

    def begins(self, values: Tensor, columns: Tensor) -> bool:
        """Whether the first rows of `values` are the source's, going by the marked `columns`."""
        if len(values) < self.n_rows or not columns.any():
            return False
        return torch.equal(_checksums(values[: self.n_rows])[columns], self.checksums[columns])


def _checksums(values: Tensor) -> Tensor:
    """The sum of each column's bit patterns, with one spelling of zero and of NaN."""
    parts = ((part + 0.0).nan_to_num_(torch.inf).view(torch.int32).sum(0) for part in values.split(4096))
    return torch.stack(list(parts)).sum(0)
