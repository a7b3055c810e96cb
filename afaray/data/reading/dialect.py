"""What settles how a table's cells are read."""

from typing import Literal

from pydantic import Field

from afaray.data.keys import Keys, Name, Names

# The rules by which tables are read and split. Results format 2 and policy format 1 were made by the first edition,
# and their tables must still give the rows that they gave then.
FIRST_EDITION, EDITION = 1, 2

Mark = Literal[".", ","] | None


class Dialect(Keys):
    """The keys that settle what a table's file leaves open."""

    decimal: Mark = None
    day_first: bool | None = None
    sheet: Name | None = None
    empty_values: Names = []
    verbatim: Names = []
    edition: int = Field(EDITION, exclude=True)
    """Set by stored results and policies alone, never by a spec."""


class Habits(Dialect):
    """How a table was read, so that later ones are read alike."""

    target: str | None = None
    dates: list[str] = []
    units: dict[str, str] = {}
