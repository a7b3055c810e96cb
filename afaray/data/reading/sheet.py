"""A table's cells under their column names, whatever file they came from."""

import itertools
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from afaray.data.reading.text import Spellings, folded, folded_name, tidy
from afaray.errors import InputError, Place

ROWS_TO_GUESS_BY = 100
NAME_A_SHEET = "Name one as 'sheet'."
TOTALS = {"total", "totals", "grand total", "sum", "total:"}
_CELLS_TO_GUESS_BY = 100
_ROWS_PER_CHUNK = 20_000


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    """What messages call it."""
    columns: dict[str, pa.ChunkedArray]
    rows: np.ndarray
    """The rows of `columns` that hold data."""
    locate: Callable[[int], str]
    """From a row of `columns` to its place in the source, such as "line 7". May be slow."""
    decimal: str | None = "."
    """The decimal mark that the format implies, if any."""
    notes: tuple[str, ...] = ()
    header_place: str = ""
    """The name, with the line of the column names if there is one."""
    encoding: str | None = None
    """None unless it is a file of text."""
    encoding_notes: tuple[str, ...] = ()
    """These also explain why a name is not found."""

    @cached_property
    def names(self) -> Spellings:
        return Spellings(self.columns)

    def cells(self, column: str) -> pa.ChunkedArray:
        cells = self.columns[column]
        return cells if len(cells) == len(self.rows) else cells.take(self.rows)

    def keep(self, kept: np.ndarray) -> "Sheet":
        return replace(self, rows=self.rows[kept])

    def where(self, row: int) -> str:
        return self.locate(int(self.rows[row]))

    def fault(self, column: str, at: np.ndarray, problem: str, place: Place = ()) -> InputError:
        """An error about the first of the cells that `at` [rows] marks."""
        row = int(at.argmax())
        cell = self.cells(column)[row].as_py()
        shown = "" if cell is None else tidy(str(cell))[:60]
        value = repr(shown) if shown else "the empty cell"
        return InputError(f"{self.name}, {self.where(row)}, column {column!r}: {value} {problem}", place)


def choose(kind: str, titles: list[str], chosen: str | None, liked: str | None) -> list[str]:
    """The `chosen` sheet or file, which must be there; else the `liked` one if it is; else all."""
    spellings = Spellings(titles)
    if chosen is not None:
        return [spellings.require(kind, chosen, ("sheet",))]
    return [spellings.own(liked)] if liked is not None and liked in spellings else titles


def find_header(records: Sequence[list[str]], hints: Collection[str]) -> tuple[int, int]:
    """Which of the first records names the columns, and how many of the `hints` it holds. Titles are passed over."""
    wanted = set(map(folded_name, hints))
    found = [set(map(folded_name, record[:_CELLS_TO_GUESS_BY] + record[-_CELLS_TO_GUESS_BY:])) for record in records]
    # A name that comes up again and again is a value.
    wanted -= {name for name in wanted if sum(name in cells for cells in found) > 3}
    matches = [len(cells & wanted) for cells in found]
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    full = max(2, statistics.median_high([count for count in filled if count] or [0]) - 1)
    best = max(range(len(records)), key=lambda at: (matches[at] * (filled[at] > 1), filled[at] >= full, filled[at] > 0))
    return best, matches[best]


def text_columns(records: Iterable[Sequence[str | None]], n_columns: int) -> list[pa.ChunkedArray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(n_columns)]
    remaining = iter(records)
    while batch := list(itertools.islice(remaining, _ROWS_PER_CHUNK)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def make_sheet(
    name: str,
    header_place: str,
    names: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    locate: Callable[[int], str],
    decimal: str | None = ".",
) -> Sheet:
    """Without blank rows, repeats of the header, a closing row of totals, and columns of row names or stray cells."""
    start = ", ".join(filter(None, [name, header_place]))
    names = checked_names(start, names)
    rows = np.arange(len(columns[0]) if columns else 0)
    for texts in ([""] * len(names), names):
        rows = np.delete(rows, _rows_reading(texts, columns, rows))
    if not len(rows):
        raise no_rows(name)
    notes = []
    first_cell = next((cell for cells in columns if (cell := cells[rows[-1]].as_py()) not in (None, "")), "")
    if _is_total(first_cell, columns):
        notes.append(f"the last row of {Path(name).name} is left out: it says {tidy(first_cell)!r}.")
        rows = rows[:-1]
    named = {column: cells for column, cells in zip(names, columns, strict=True) if column}
    strays = []
    for place, (column, cells) in enumerate(zip(names, columns, strict=True)):
        filled = rows[:0] if column else np.delete(rows, _rows_reading([""], [cells], rows))
        if not len(filled) or (place == 0 and _are_row_names(cells.take(rows))):
            continue
        if len(filled) > len(rows) / 2:  # the names may then stand above the wrong columns
            raise InputError(f"{start}: column {place + 1} has no name. Name it or remove it.")
        strays.append((place, int(filled[0])))
    if strays:
        notes.append(
            f"{name}: cells under no heading are left out, the first at {locate(strays[0][1])}, in column "
            f"{strays[0][0] + 1}. Check that the cells of that row have not slipped."
        )
        rows = np.delete(rows, _rows_reading([""] * len(named), list(named.values()), rows))
    if not len(rows):
        raise no_rows(name)
    return Sheet(name, named, rows, locate, decimal, tuple(notes), start)


def checked_names(start: str, given: Sequence[str]) -> list[str]:
    names = [tidy(column) for column in given]
    for column, count in Counter(filter(None, names)).items():
        if count > 1:
            places = " and ".join(str(place) for place, other in enumerate(names, 1) if other == column)
            raise InputError(f"{start}: {count} columns are named {column!r} (columns {places}). Rename them.")
    return names


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has no rows. It needs a row of column names, then a row for each case.")


def is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _rows_reading(texts: Sequence[str], columns: Sequence[pa.ChunkedArray], rows: np.ndarray) -> np.ndarray:
    """The positions in `rows` whose cells are just these `texts`."""
    left = np.arange(len(rows))
    for text, cells in zip(texts, columns, strict=True):
        if not len(left):
            break
        cells = cells if len(left) == len(cells) else cells.take(rows[left])
        if is_text(cells):
            left = left[np.asarray(pc.equal(pc.utf8_trim_whitespace(cells.fill_null("")), text))]
        else:
            left = left[np.asarray(cells.is_null()) & (not text)]
    return left


def _is_total(cell: object, columns: Sequence[pa.ChunkedArray]) -> bool:
    if not isinstance(cell, str) or folded(cell) not in TOTALS:
        return False
    return sum(pc.sum(pc.equal(cells, cell)).as_py() or 0 for cells in columns if is_text(cells)) == 1


def _are_row_names(cells: pa.ChunkedArray) -> bool:
    """pandas and R save them as a first column without a name."""
    texts = cells.cast(pa.string())
    measured = pc.any(pc.match_substring_regex(texts, r"^\s*-?\d*[.,]\d+\s*$")).as_py()
    return not measured and pc.count_distinct(texts).as_py() == len(texts)
