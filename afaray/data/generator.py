"""What the synthetic data sets share."""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from afaray.data.source import Header, Part
from afaray.problem import stream_seed

MOST_ROWS = 10_000_000


class Params(BaseModel):
    """A data set's `params`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    def from_folder(self, folder: Path) -> Self:
        """With any relative path made to start from `folder`."""
        return self


class Generator(Params):
    """A source that draws fresh rows for each seed, with the classes in equal numbers."""

    train_rows: int = Field(600, ge=8, le=MOST_ROWS)
    """Rows to train on."""
    validation_rows: int = Field(200, ge=8, le=MOST_ROWS)
    """Rows that choose settings."""
    test_rows: int = Field(200, ge=8, le=MOST_ROWS)
    """Rows that are scored."""

    @property
    @abstractmethod
    def header(self) -> Header: ...

    @abstractmethod
    def values(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """[rows, columns], drawn given the labels."""

    def identity(self) -> Any:
        return [type(self).__name__, self.model_dump()]

    def class_entropy(self) -> float:
        return math.log(len(self.header.classes))

    def sizes(self) -> tuple[int, int]:
        return self.train_rows, self.test_rows

    def draw(self, seed: int) -> list[Part]:
        parts, start = [], 0
        n_classes = len(self.header.classes)
        for number, size in enumerate([self.train_rows, self.validation_rows, self.test_rows]):
            # A stream for each part: more training rows leave the test rows as they were.
            random = np.random.default_rng(stream_seed(seed, "generator", number))
            labels = random.permutation(n_classes)[random.permutation(size) % n_classes]
            parts.append(Part(self.values(labels, random).astype(np.float32), labels, start + np.arange(size)))
            start += size
        return parts
