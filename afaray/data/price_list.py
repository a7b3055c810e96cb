"""A price list's file: a name and a price in each row, or names above and prices below."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from afaray.data.options import Options, expand_groups
from afaray.data.profile import listed
from afaray.data.reading.categories import EMPTY_AMONG_NUMBERS
from afaray.data.reading.columns import ColumnReader
from afaray.data.reading.delimited import records
from afaray.data.reading.dialect import Dialect
from afaray.data.reading.files import is_parquet, is_workbook, read_unpacked, text_of
from afaray.data.reading.frames import read_parquet
from afaray.data.reading.limits import check_bytes
from afaray.data.reading.numbers import CURRENCY, currency_in, read_numbers
from afaray.data.reading.sheet import TOTALS, Sheet
from afaray.data.reading.text import Spellings, as_text, folded, folded_name, near_misses, tidy
from afaray.data.reading.workbook import read_pages
from afaray.data.source import Header
from afaray.errors import InputError

_DELIMITERS = "\t;|:=, "
_PRICE_HEADING = re.compile(r"(unit |full |list )?(price|cost|fee|charge)s?( ?\(.*| (in|per) .*| \S{1,3})?")
_NOTES_HEADING = re.compile(r"(note|comment|remark|description|detail)s?")
_FREE = rf"^(?i:free(?: of charge)?|no charge|gratis|(?:{CURRENCY}) ?[-\x{{2013}}]|[-\x{{2013}}] ?(?:{CURRENCY}))$"
_SPLIT_PRICE = re.compile(r"[^\d,]{0,4}\d+,\d{1,3}(\.\d+)?( ?[^\w\s,]| [A-Z]{3})?")
# A workbook may also hold the table itself.
_MOST_BYTES, _MOST_BYTES_OF_TEXT = 10**8, 10**7
_MOST_OTHER_TESTS, _MOST_CELLS = 50_000, 1_000_000
_MOST_ROWS_ACROSS = 6
_QUOTE_IT = "Put quotes around a price that holds a comma."
_NAME = ""  # the key of the names' column, which no heading can take


@dataclass(frozen=True)
class PriceList:
    prices: dict[str, float]
    notes: list[str]
    currency: str | None


@dataclass(frozen=True)
class _Grid:
    rows: list[list[str]]
    """Tidy, and all as long as the longest."""
    places: list[str]
    decimal: str | None
    lengths: list[int]
    """How many cells each row had in the file."""
    delimiter: str = ""

    def turned(self) -> "_Grid":
        rows = [list(cells) for cells in zip(*self.rows, strict=True)]
        places = [f"position {number}" for number in range(1, len(rows) + 1)]
        return _Grid(rows, places, self.decimal, list(map(len, rows)))

    def hits(self, names: Spellings) -> list[int]:
        """How many of the names each column holds."""
        columns = zip(*self.rows, strict=True)
        return [sum(cell in names for cell in set(cells) - {""}) for cells in columns]


def prices_for(path: Path, header: Header, options: Options, dialect: Dialect) -> PriceList:
    """The prices of a data set's `costs` file. What is not for sale may cost nothing."""
    names = [*header.columns, *header.left_out, *options.groups]
    given, own = [*options.known, *options.drop], Spellings(names).own
    unsold = {*header.left_out, *map(own, given + expand_groups(given, options.groups))}
    groups = {group: list(map(own, members)) for group, members in options.groups.items()}
    try:
        found = read_prices(path, names, unsold, dialect, unsold, groups)
    except InputError as error:
        raise InputError(str(error), error.place or ("costs",)) from None
    if not any(found.prices.values()):
        raise InputError(f"{path} holds no price. Write a name and a price in each row.", ("costs",))
    return replace(found, prices={name: price for name, price in found.prices.items() if price})


def read_prices(
    path: Path,
    names: Collection[str],
    may_be_free: Collection[str],
    dialect: Dialect,
    unsold: Collection[str] = (),
    groups: dict[str, list[str]] | None = None,
) -> PriceList:
    """By the spelling in `names`. An empty price is passed over, and so is a test that the table lacks."""
    known = Spellings(names)
    grids, notes = _grids(path, dialect, len(names) + _MOST_OTHER_TESTS)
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
    column, tests = _price_column(sheet), sheet.cells(_NAME).to_pylist()
    is_known = np.array([test in known for test in tests])
    if grid.delimiter == "," and not dialect.is_first_edition:
        _refuse_split_prices(sheet, column, is_known)
    prices = _prices(sheet.keep(is_known), column, known, may_be_free, dialect)
    has_price = [cell.lower() not in EMPTY_AMONG_NUMBERS for cell in sheet.cells(column).to_pylist()]
    others = {tests[row]: row for row in np.flatnonzero(~is_known & has_price).tolist() if tests[row]}
    settled = {*prices, *unsold, *expand_groups(list(prices), groups or {})}
    for test, name in near_misses(others, [name for name in names if name not in settled]):
        raise InputError(
            f"{path}, {sheet.where(others[test])}: unknown column or group {test!r}. Did you mean {name!r}? "
            f"If not, remove this row, or give {name!r} a price of its own."
        )
    if others:
        notes.append(f"{path.name} prices tests that the table lacks, which are passed over: {listed(list(others))}.")
    written = sheet.keep(is_known).cells(column).to_pylist()
    return PriceList(prices, notes, currency_in(written) or currency_in([column.replace("_", " ")]))


def _prices(
    sheet: Sheet, column: str, known: Spellings, may_be_free: Collection[str], dialect: Dialect
) -> dict[str, float]:
    keys = Dialect(decimal=dialect.decimal).model_copy(update={"edition": dialect.edition})
    values = ColumnReader(sheet, keys).amounts(column)
    if values.unit == "%":
        raise sheet.fault(column, ~np.isnan(values.values), "is not a price. Correct it.")
    prices: dict[str, float] = {}
    for row, (name, price) in enumerate(zip(sheet.cells(_NAME).to_pylist(), values.values.tolist(), strict=True)):
        start, own = f"{sheet.name}, {sheet.where(row)}", known.own(name)
        if np.isnan(price):
            continue
        if price < 0 or (price == 0 and own not in may_be_free):
            raise InputError(
                f"{start}: the price of {own!r} must be greater than 0, not {price:g}. "
                "List a free column under 'known'."
            )
        if prices.setdefault(own, price) != price:
            raise InputError(f"{start}: {own!r} already has the price {prices[own]:g}. Keep one.")
    return prices


def _refuse_split_prices(sheet: Sheet, column: str, wanted: np.ndarray) -> None:
    """An unquoted 1,040 spills into the next column, which shows unless that column is one of numbers anyway."""
    headings = list(sheet.columns)
    for after in headings[headings.index(column) + 1 :][:1]:
        prices, nexts = sheet.cells(column).to_pylist(), sheet.cells(after).to_pylist()
        joined = [f"{price},{cell}" for price, cell in zip(prices, nexts, strict=True)]
        split, numbers = np.array([bool(_SPLIT_PRICE.fullmatch(text)) for text in joined]), read_numbers(nexts).found
        if numbers.mean() > 0.5 and not _NOTES_HEADING.fullmatch(folded_name(after)):
            split &= np.array([bool(re.match(r"0\d\d", cell)) for cell in nexts])
            split &= split.mean() < 0.5  # or they are codes
        if (split & wanted).any():
            row = int((split & wanted).argmax())
            raise InputError(
                f"{sheet.name}, {sheet.where(row)}: is the price {joined[row]}? {_QUOTE_IT} "
                f"If it is {prices[row]}, write {prices[row]}.00."
            )


def _grids(path: Path, dialect: Dialect, most_rows: int) -> tuple[list[_Grid], list[str]]:
    """Each way to read the file as rows of cells, and notes on its encoding."""
    content, name = read_unpacked(path, _MOST_BYTES, "price list"), str(path)
    too_long = InputError(f"{name} has too many rows or cells for a price list. Keep the tests that the table has.")
    if is_workbook(content):
        pages = [page for page in read_pages(content, name).values() if len(page) <= most_rows]
        if not pages:
            raise too_long
        return [grid for page in pages for grid in _grid(page.items(), "row", ".")], []
    if is_parquet(content):
        sheet = read_parquet(content, name, dialect)
        if len(sheet.rows) > most_rows or len(sheet.rows) * len(sheet.columns) > _MOST_CELLS:
            raise too_long
        rows = zip(*(cells.to_pylist() for cells in sheet.columns.values()), strict=True)
        return _grid(enumerate([sheet.columns, *rows]), "row", "."), []
    check_bytes(name, len(content), _MOST_BYTES_OF_TEXT, "price list")
    text = text_of(content, name, None, dialect.encoding)
    content = text.content
    if max(map(content.count, b"\r\n")) > most_rows or max(map(content.count, b"\t;|,")) > _MOST_CELLS:
        raise too_long
    if content.lstrip().startswith(b"{"):
        if len(entries := _entries(content, name)) > most_rows:
            raise too_long
        return _grid(enumerate(entries, 1), "entry", "."), list(text.notes)
    grids, faults = [], []
    for delimiter in _DELIMITERS:
        if not 0 < content.count(delimiter.encode()) <= _MOST_CELLS:
            continue
        try:
            lines = [(line, cells) for line, _, cells in records(content, delimiter, name)]
        except InputError as error:
            faults.append(error)
            continue
        if delimiter in ":=":  # as in YAML and INI files, where a comment may follow
            lines = [(line, [cell.partition(" #")[0].strip(" '") for cell in cells]) for line, cells in lines]
        grids += _grid(lines, "line", "." if delimiter == "," else None, delimiter)
    if faults and not any(len(grid.rows[0]) > 1 for grid in grids):
        raise faults[0]
    return grids, list(text.notes)


def _entries(content: bytes, name: str) -> list[tuple[str, object]]:
    try:
        entries: list[tuple[str, object]] = json.loads(content, object_pairs_hook=list)
        return [(test, as_text(price)) for test, price in entries]
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}. Correct it.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is no flat mapping of names to prices. Give each name one number.") from None


def _grid(
    numbered: Iterable[tuple[int, Collection[object]]], unit: str, decimal: str | None, delimiter: str = ""
) -> list[_Grid]:
    """One, or none if there are no cells or too many."""
    given = {number: cells for number, cells in numbered if any(cell != "" for cell in cells)}
    if len(given) * max(map(len, given.values()), default=0) > _MOST_CELLS:
        return []
    rows = {f"{unit} {number}": [tidy(as_text(cell)) for cell in cells] for number, cells in given.items()}
    rows = {place: cells for place, cells in rows.items() if any(cells)}
    lengths = list(map(len, rows.values()))
    width = max(lengths, default=0)
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    return [_Grid(padded, list(rows), decimal, lengths, delimiter)] if rows else []


def _sheet(name: str, grid: _Grid, name_at: int, known: Spellings) -> Sheet:
    """The rows below the headings, if there are any, without remarks and totals."""
    first = next(row for row, cells in enumerate(grid.rows) if cells[name_at] and cells[name_at] in known)

    top = _heading_row(grid.rows[:first], name_at)
    headings = grid.rows[top] if top >= 0 else [""] * len(grid.rows[0])
    rows = [
        row
        for row, cells in enumerate(grid.rows)
        if row > top and cells != headings and (cells[name_at] in known or not _is_remark(cells))
    ]
    # An unquoted 12,50 or 1,250 in a file of commas would pass for 12 or 1.
    wanted = np.array([grid.rows[row][name_at] in known for row in rows])
    for row in np.array(rows)[wanted].tolist():
        overflows = top >= 0 and grid.lengths[row] > grid.lengths[top]
        if overflows and re.search(r"\d,\d", ",".join(grid.rows[row][name_at + 1 :])):
            raise InputError(f"{name}, {grid.places[row]}: there are more cells than headings. {_QUOTE_IT}")
    columns = {}
    for at, heading in enumerate(headings):
        cells = [grid.rows[row][at] for row in rows]
        if at > name_at + 1 and top >= 0 and not heading and (numbers := read_numbers(cells).found & wanted).any():
            raise InputError(
                f"{name}, {grid.places[rows[numbers.argmax()]]}: a number stands under no heading. {_QUOTE_IT}"
            )
        key = _NAME if at == name_at else heading if heading and heading not in columns else f"column {at + 1}"
        texts = pa.chunked_array([cells], pa.string())
        columns[key] = texts if at == name_at else pc.replace_substring_regex(texts, _FREE, "0")
    return Sheet(name, columns, np.arange(len(rows)), lambda row: grid.places[rows[row]], grid.decimal)


def _heading_row(above: list[list[str]], name_at: int) -> int:
    """Which of the rows `above` the first known name holds the headings, or -1. Other tests may stand between."""
    others = [[cell for at, cell in enumerate(cells) if cell and at != name_at] for cells in above]
    texts = pa.array(list({cell for cells in others for cell in cells}), pa.string())
    is_price = read_numbers(pc.replace_substring_regex(texts, _FREE, "0")).found
    prices = set(texts.filter(is_price).to_pylist())
    priced = [not prices.isdisjoint(cells) for cells in others]
    worded = [
        row
        for row, cells in enumerate(others)
        if not priced[row] and any(cell.lower() not in EMPTY_AMONG_NUMBERS for cell in cells)
    ]
    headed = [row for row in worded if any(_PRICE_HEADING.fullmatch(folded_name(cell)) for cell in others[row])]
    return (headed or worded or [-1])[-1]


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
