"""What settles how a table's cells are read."""

import codecs
import re
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field

from afaray.data.keys import Keys, Name, Names
from afaray.errors import InputError

# The rules by which tables are read and split. Results format 2 and policy format 1 were made by the first edition,
# and their tables must still give the rows that they gave then.
FIRST_EDITION, EDITION = 1, 2

Mark = Literal[".", ","] | None


def _codec(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"unknown encoding {name!r}. Give a name such as utf-8, cp1252, cp1251, cp932 (Shift-JIS) or gbk."
        ) from None
    return codecs.lookup(name).name


class Dialect(Keys):
    """The keys that settle what a table's file leaves open."""

    decimal: Mark = None
    day_first: bool | None = None
    sheet: Name | None = None
    encoding: Annotated[Name, AfterValidator(_codec)] | None = None
    empty_values: Names = []
    verbatim: Names = []
    edition: int = Field(EDITION, exclude=True)
    """Set by stored results and policies alone, never by a spec."""

    @property
    def is_first_edition(self) -> bool:
        return self.edition == FIRST_EDITION

    @property
    def empty_numbers(self) -> list[float]:
        return [float(text) for text in self.empty_values if re.fullmatch(r"-?\d+(\.\d+)?", text)]


class TableFormat(Dialect):
    """How a table was read, so that later ones are read alike."""

    target: str | None = None
    dates: list[str] = []
    units: dict[str, str] = {}
    encoding_used: str | None = None
    """None unless the table was a file of text."""
    times: list[str] = []
    ticks: list[str] = []
    """Tick-boxes, in which a blank cell means no."""
    marks: dict[str, list[float]] = {}
    """The numbers such as -999 that stood for an empty cell."""
    trusted: list[str] = []
    """Columns in which such a number is a value."""
    origins: dict[str, float] = {}
    """What was subtracted from a column of large numbers, so that float32 keeps their differences."""

    def as_written(self, column: str, values: ArrayLike) -> np.ndarray:
        """A column's `values` as the table had them, in float64."""
        return np.asarray(values, np.float64) + self.origins.get(column, 0.0)
