"""A replay buffer of tensors."""

import torch
from torch import Tensor


class Replay:
    """Keeps the latest `capacity` rows of some named columns."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: dict[str, Tensor] = {}
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, columns: dict[str, Tensor]) -> None:
        n_rows = len(next(iter(columns.values())))
        places = torch.arange(self._added, self._added + n_rows)[-self._capacity :] % self._capacity
        for name, column in columns.items():
            if name not in self._columns:
                self._columns[name] = column.new_empty(self._capacity, *column.shape[1:])
            self._columns[name][places] = column[-self._capacity :]
        self._added += n_rows

    def draw(self, n_rows: int, generator: torch.Generator) -> dict[str, Tensor]:
        index = torch.randint(len(self), (n_rows,), generator=generator)
        return {name: column.index_select(0, index) for name, column in self._columns.items()}
