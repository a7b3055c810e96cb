"""A price list's file: a name and a price in each row, or names above and prices below."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from afaray.data.options import Options, expand_groups
from afaray.data.reading.categories import EMPTY_AMONG_NUMBERS
from afaray.data.reading.columns import ColumnReader
from afaray.data.reading.delimited import records
from afaray.data.reading.dialect import Dialect, Mark
from afaray.data.reading.files import is_parquet, is_workbook, read_unpacked, text_of
from afaray.data.reading.frames import read_parquet
from afaray.data.reading.numbers import read_numbers
from afaray.data.reading.sheet import TOTALS, Sheet
from afaray.data.reading.text import Spellings, as_text, folded, folded_name, tidy
from afaray.data.reading.workbook import read_pages
from afaray.data.source import Header
from afaray.errors import InputError, unknown

_DELIMITERS = "\t;|:=, "
_PRICE_HEADING = re.compile(r"(unit |full |list )?(price|cost|fee|charge)s?( ?\(.*| (in|per) .*| \S{1,3})?")
_MOST_BYTES = 10**8
_MOST_ROWS_ACROSS = 6
_QUOTE_IT = "Put quotes around a price that holds a comma."
_NAME = ""  # the key of the names' column, which no heading can take


@dataclass(frozen=True)
class _Grid:
    rows: list[list[str]]
    """Tidy, and all as long as the longest."""
    places: list[str]
    decimal: str | None
    lengths: list[int]
    """How many cells each row had in the file."""

    def turned(self) -> "_Grid":
        rows = [list(cells) for cells in zip(*self.rows, strict=True)]
        places = [f"position {number}" for number in range(1, len(rows) + 1)]
        return _Grid(rows, places, self.decimal, list(map(len, rows)))

    def hits(self, names: Spellings) -> list[int]:
        """How many of the names each column holds."""
        columns = zip(*self.rows, strict=True)
        return [len({cell for cell in cells if cell and cell in names}) for cells in columns]


def prices_for(path: Path, header: Header, options: Options, decimal: Mark) -> dict[str, float]:
    """The prices of a data set's `costs` file. What is not for sale may cost nothing."""
    names = [*header.columns, *header.left_out, *options.groups]
    given = [*options.known, *options.drop]
    unsold = {*header.left_out, *map(Spellings(names).own, given + expand_groups(given, options.groups))}
    try:
        prices = {name: price for name, price in read_prices(path, names, unsold, decimal).items() if price}
    except InputError as error:
        raise InputError(str(error), error.place or ("costs",)) from None
    if not prices:
        raise InputError(f"{path} holds no price. Write a name and a price in each row.", ("costs",))
    return prices


def read_prices(path: Path, names: Collection[str], may_be_free: Collection[str], decimal: Mark) -> dict[str, float]:
    """By the spelling in `names`. A name whose price is empty is passed over."""
    known = Spellings(names)
    grids = _grids(path)
    # The table itself, on another sheet, also has the names in a row.
    grids += [grid.turned() for grid in grids if len(grid.rows) <= _MOST_ROWS_ACROSS]
    # Of equals the first wins. A wrong delimiter leaves the names joined to their prices, or finds no price.
    grid = max(grids, key=lambda each: (len(each.rows[0]) > 1) * max(each.hits(known)), default=None)
    if grid is None or len(grid.rows[0]) < 2 or not max(hits := grid.hits(known)):
        raise InputError(
            f"{path} gives no price for any of the table's columns or groups. Write a name and a price in each row, "
            f"as in '{next(iter(names))},12.50'."
        )
    sheet = _sheet(str(path), grid, hits.index(max(hits)), known)
    values = ColumnReader(sheet, Dialect(decimal=decimal)).amounts(_price_column(sheet))
    if values.unit == "%":
        raise sheet.fault(_price_column(sheet), ~np.isnan(values.values), "is not a price. Correct it.")
    prices: dict[str, float] = {}
    for row, (name, price) in enumerate(zip(sheet.cells(_NAME).to_pylist(), values.values.tolist(), strict=True)):
        start, own = f"{path}, {sheet.where(row)}", known.own(name)
        if np.isnan(price):
            continue
        if name not in known:
            raise InputError(f"{start}: {unknown('column or group', name, names)}")
        if price < 0 or (price == 0 and own not in may_be_free):
            raise InputError(
                f"{start}: the price of {own!r} must be greater than 0, not {price:g}. "
                "List a free column under 'known'."
            )
        if prices.setdefault(own, price) != price:
            raise InputError(f"{start}: {own!r} already has the price {prices[own]:g}. Keep one.")
    return prices


def _grids(path: Path) -> list[_Grid]:
    """Each way to read the file as rows of cells."""
    content, name = read_unpacked(path, _MOST_BYTES, "price list"), str(path)
    if is_workbook(content):
        return [grid for rows in read_pages(content, name).values() for grid in _grid(rows.items(), "row", ".")]
    if is_parquet(content):
        columns = read_parquet(content, name, Dialect()).columns
        rows = zip(*(cells.to_pylist() for cells in columns.values()), strict=True)
        return _grid(enumerate([columns, *rows]), "row", ".")
    content = text_of(content, name, None, None).content
    if content.lstrip().startswith(b"{"):
        try:
            return _grid(enumerate(json.loads(content, object_pairs_hook=list), 1), "entry", ".")
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}. Correct it.") from None
    grids, faults = [], []
    for delimiter in _DELIMITERS:
        try:
            lines = [(line, cells) for line, _, cells in records(content, delimiter, name)]
        except InputError as error:
            faults.append(error)
            continue
        if delimiter in ":=":  # as in YAML and INI files, where a comment may follow
            lines = [(line, [cell.partition(" #")[0].strip(" '") for cell in cells]) for line, cells in lines]
        grids += _grid(lines, "line", "." if delimiter == "," else None)
    if faults and not any(len(grid.rows[0]) > 1 for grid in grids):
        raise faults[0]
    return grids


def _grid(numbered: Iterable[tuple[int, Iterable[object]]], unit: str, decimal: str | None) -> list[_Grid]:
    """One, or none if there are no cells."""
    rows = {f"{unit} {number}": [tidy(as_text(cell)) for cell in cells] for number, cells in numbered}
    rows = {place: cells for place, cells in rows.items() if any(cells)}
    lengths = list(map(len, rows.values()))
    width = max(lengths, default=0)
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    return [_Grid(padded, list(rows), decimal, lengths)] if rows else []


def _sheet(name: str, grid: _Grid, name_at: int, known: Spellings) -> Sheet:
    """The rows below the headings, if there are any, without remarks and totals."""
    first = next(row for row, cells in enumerate(grid.rows) if cells[name_at] and cells[name_at] in known)

    def is_heading(cells: list[str]) -> bool:
        others = [cell for at, cell in enumerate(cells) if cell and at != name_at]
        worded = [cell for cell in others if cell.lower() not in EMPTY_AMONG_NUMBERS]
        return bool(worded) and not read_numbers(others).found.any()

    top = next((row for row in reversed(range(first)) if is_heading(grid.rows[row])), -1)
    headings = grid.rows[top] if top >= 0 else [""] * len(grid.rows[0])
    rows = [
        row
        for row, cells in enumerate(grid.rows)
        if row > top and cells != headings and (cells[name_at] in known or not _is_remark(cells))
    ]
    # An unquoted 12,50 or 1,250 in a file of commas would pass for 12 or 1.
    for row in rows:
        overflows = top >= 0 and grid.lengths[row] > grid.lengths[top]
        if overflows and re.search(r"\d,\d", ",".join(grid.rows[row][name_at + 1 :])):
            raise InputError(f"{name}, {grid.places[row]}: there are more cells than headings. {_QUOTE_IT}")
    columns = {}
    for at, heading in enumerate(headings):
        cells = [grid.rows[row][at] for row in rows]
        if at > name_at + 1 and top >= 0 and not heading and (numbers := read_numbers(cells).found).any():
            raise InputError(
                f"{name}, {grid.places[rows[numbers.argmax()]]}: a number stands under no heading. {_QUOTE_IT}"
            )
        key = _NAME if at == name_at else heading if heading and heading not in columns else f"column {at + 1}"
        columns[key] = pa.chunked_array([cells], pa.string())
    return Sheet(name, columns, np.arange(len(rows)), lambda row: grid.places[rows[row]], grid.decimal)


def _is_remark(cells: list[str]) -> bool:
    start = next(cell for cell in cells if cell)
    return start.startswith("#") or folded(start) in TOTALS


def _price_column(sheet: Sheet) -> str:
    others = {heading: cells.to_pylist() for heading, cells in sheet.columns.items() if heading != _NAME}
    numeric = [heading for heading, cells in others.items() if read_numbers(cells).found.any()]
    headed = [heading for heading in numeric if _PRICE_HEADING.fullmatch(folded_name(heading))]
    plain = [heading for heading in others if folded_name(heading) in ("price", "cost")]
    candidates = plain or headed or numeric or [heading for heading, cells in others.items() if any(cells)][:1]
    if len(candidates) != 1:
        found = f"numbers in {' and '.join(map(repr, candidates))}" if candidates else "no price"
        raise InputError(
            f"{sheet.name} has {found}. Give one column the heading 'price', "
            "and put quotes around a price that holds a comma."
        )
    return candidates[0]
