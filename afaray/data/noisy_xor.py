"""The noisy XOR problem (thesis Example 4.1)."""

from typing import Literal

import numpy as np

from afaray.data.generator import Generator
from afaray.data.source import Header

COPY_IS_RIGHT = 0.51


class NoisyXor(Generator):
    rule: Literal["mcar", "mar", "mnar"] | None = None
    """Blocks x2 in training and validation rows: in half of them, or in 3/4 where x1 (mar) or x2 (mnar) is 0 and
    1/4 where it is 1."""

    @property
    def header(self) -> Header:
        return Header.numeric(["x1", "x2", "x3"], ["0", "1"])

    def values(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        first = random.integers(2, size=len(labels))
        wrong = random.random(len(labels)) >= COPY_IS_RIGHT
        return np.column_stack([first, first ^ labels, labels ^ wrong])

    def chances_of_missing(self, values: np.ndarray) -> np.ndarray:
        chances = np.zeros_like(values)
        chances[:, 1] = 0.5 if self.rule == "mcar" else 0.75 - 0.5 * values[:, 0 if self.rule == "mar" else 1]
        return chances
