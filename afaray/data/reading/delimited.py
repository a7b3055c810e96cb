"""CSV and its kin. Arrow reads a regular file; the slower csv module reads the others, and finds their faults.

With the csv module alone, a sweep on a million rows by 50 columns would take 23 CPU-seconds more than its 126.
"""

import contextlib
import csv
import io
import itertools
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.csv

from afaray.data.reading.dialect import Dialect
from afaray.data.reading.limits import check_size
from afaray.data.reading.sheet import ROWS_TO_GUESS_BY, Sheet, find_header, make_sheet, text_columns
from afaray.errors import InputError

# Of two that fit equally well the earlier wins: commas and spaces also occur inside cells.
_DELIMITERS = "\t;|, "
_LINE_END = re.compile(rb"\r\n|\r|\n")
_BYTES_PER_BLOCK = 1 << 24


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_line: int
    last_header_line: int
    most_cells: float = math.inf
    """In a row. Empty cells beyond the names are a habit of the file only if all rows have them."""

    @property
    def decimal(self) -> str | None:
        return "." if self.delimiter in ", " else None


def records(content: bytes, delimiter: str, name: str, after: int = 0) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each record below line `after`. Empty lines give none."""
    csv.field_size_limit(max(csv.field_size_limit(), _BYTES_PER_BLOCK))
    lines = itertools.islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), after, None)
    # The reader takes a quote that is never closed for a cell that runs to the end: it then swallows this mark.
    reader = csv.reader(itertools.chain(lines, ["\x03"]), delimiter=delimiter, skipinitialspace=True)
    line = after + 1
    with contextlib.suppress(csv.Error):
        for record in reader:
            if record == ["\x03"]:
                return
            if record and record[-1].endswith("\x03"):
                break
            if record:
                yield line, after + reader.line_num, record
            line = after + reader.line_num + 1
    raise InputError(f"{name}, line {line}: a quoted cell does not end. Check its quotes: they come in pairs.")


def find_layout(content: bytes, hints: Collection[str]) -> Layout:
    """The delimiter under which a row names the columns and the next rows fit it."""
    # CleverCSV does not know the names, and under a title it takes the commas or spaces inside cells.
    rated = [_try(content, delimiter, hints) for delimiter in _DELIMITERS]
    return max(rated, key=lambda pair: pair[0])[1]


def _try(content: bytes, delimiter: str, hints: Collection[str]) -> tuple[tuple[float, ...], Layout]:
    head = []
    with contextlib.suppress(InputError):  # the whole reading reports it, if this is the delimiter
        for record in itertools.islice(records(content, delimiter, ""), ROWS_TO_GUESS_BY):
            head.append(record)
            if len(head) * len(record[2]) > 100 * ROWS_TO_GUESS_BY**2:
                break
    if not head:
        return (), Layout(delimiter, [], 1, 1)
    at, matches = find_header([cells for *_, cells in head], hints)
    (first, last, names), below = head[at], [cells for *_, cells in head[at + 1 :]]
    # R's write.table gives the column of row numbers no cell in the header.
    if below and all(len(cells) == len(names) + 1 and cells[0] == str(n) for n, cells in enumerate(below, 1)):
        names = names if len(below) < 3 or not any(cells[-1].strip() for cells in below) else ["", *names]
    width = len("".join("x" if name.strip() else " " for name in names).rstrip())
    fit = sum(len(cells) >= width and not "".join(cells[len(names) :]).strip() for cells in below) / max(len(below), 1)
    rating = (width > 1 and fit > 0.5, width > 1 and delimiter != " ", matches, round(fit, 1), -first)
    fewest = min((len(cells) for cells in below if len(cells) >= width and "".join(cells[1:]).strip()), default=0)
    # Spaces at a line's end give empty cells, which mean nothing.
    return rating, Layout(delimiter, names, first, last, math.inf if delimiter == " " else max(len(names), fewest))


def read_delimited(content: bytes, name: str, hints: Collection[str], dialect: Dialect) -> Sheet:
    layout = find_layout(content, hints)
    if dialect.is_first_edition:
        layout = replace(layout, most_cells=math.inf)
    check_size(name, n_rows=content.count(b"\n"), n_columns=len(layout.names))
    remarks: list[int] = []
    columns = _regular_columns(content, layout)
    if columns is None:
        columns = text_columns((cells for _, cells in _rows(content, layout, name, remarks)), len(layout.names))

    def locate(row: int) -> str:
        return f"line {next(itertools.islice(_rows(content, layout, name, []), row, None))[0]}"

    sheet = make_sheet(name, f"line {layout.header_line}", layout.names, columns, locate, layout.decimal)
    if remarks:
        note = f"{name}: lines that hold a remark and no row are left out: {len(remarks)}, from line {remarks[0]}."
        return replace(sheet, notes=(*sheet.notes, note))
    return sheet


def _regular_columns(content: bytes, layout: Layout) -> list[pa.ChunkedArray] | None:
    """None if the two readers might disagree, or if a row does not fit."""
    n_quotes = content.count(b'"')
    if layout.delimiter == " " or n_quotes % 2 or (n_quotes and f'{layout.delimiter} "'.encode() in content):
        return None
    header_end = next(itertools.islice(_LINE_END.finditer(content), layout.last_header_line - 1, None), None)
    if header_end is None or not layout.names:
        return None
    places = [str(place) for place in range(len(layout.names))]
    try:
        return pa.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content).slice(header_end.end())),
            pa.csv.ReadOptions(column_names=places, block_size=_BYTES_PER_BLOCK),
            pa.csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=bool(n_quotes)),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _rows(content: bytes, layout: Layout, name: str, remarks: list[int]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its cells, one for each column. Adds the lines of comments and footers to `remarks`."""
    width = len(layout.names)
    n_named = max((place for place, column in enumerate(layout.names, 1) if column.strip()), default=0)
    footer = None
    for line, _, cells in records(content, layout.delimiter, name, layout.last_header_line):
        fits = n_named <= len(cells) <= layout.most_cells and not "".join(cells[width:]).strip()
        misfit = None if fits else (line, len(cells))
        if not "".join(cells).strip():
            yield line, [""] * width
        elif misfit and (cells[0].startswith("#") or len(cells) == 1):
            remarks.append(line)
            footer = footer or (None if cells[0].startswith("#") else misfit)
        elif fault := footer or misfit:  # a lone cell is a footer only if no row follows
            raise InputError(
                f"{name}, line {fault[0]}: {fault[1]} cells, but line {layout.header_line} names {n_named} columns. "
                f"Give every row one cell per column, and put quotes around cells that hold {layout.delimiter!r}."
            )
        else:
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
