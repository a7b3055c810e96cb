"""Where rows come from: a fixed table that each seed splits anew, or a generator that each seed draws from."""

import hashlib
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from afaray.data.splits import HELD_OUT_SHARE, stratified_split


@dataclass(frozen=True)
class Header:
    columns: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]
    classes: tuple[str, ...]

    @staticmethod
    def numeric(columns: list[str], classes: list[str]) -> "Header":
        return Header(tuple(columns), (None,) * len(columns), tuple(classes))


@dataclass(frozen=True, eq=False)
class Part:
    """The training, validation or test rows of one seed."""

    values: np.ndarray
    labels: np.ndarray
    positions: np.ndarray


class Source(Protocol):
    @property
    def header(self) -> Header: ...

    def identity(self) -> Any:
        """JSON that changes whenever the rows do."""
        ...

    def class_entropy(self) -> float: ...

    def sizes(self) -> tuple[int, int]:
        """About how many training and test rows a seed gives."""
        ...

    def draw(self, seed: int) -> list[Part]:
        """The training, validation and test rows."""
        ...


@dataclass(frozen=True, eq=False)
class Table:
    header: Header
    values: np.ndarray
    """[rows, columns] float32, NaN where empty."""
    labels: np.ndarray
    """[rows] int64"""

    def identity(self) -> Any:
        digest = hashlib.sha256(np.ascontiguousarray(self.values).data)
        digest.update(np.ascontiguousarray(self.labels).data)
        return digest.hexdigest()

    def class_entropy(self) -> float:
        shares = np.unique(self.labels, return_counts=True)[1] / len(self.labels)
        return float(-shares @ np.log(shares))

    def sizes(self) -> tuple[int, int]:
        held_out = round(HELD_OUT_SHARE * len(self.labels))
        return len(self.labels) - 2 * held_out, held_out

    def draw(self, seed: int) -> list[Part]:
        return [Part(self.values[index], self.labels[index], index) for index in stratified_split(self.labels, seed)]
