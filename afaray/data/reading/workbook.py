"""Excel and OpenDocument workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from afaray.data.reading import limits
from afaray.data.reading.sheet import NAME_A_SHEET, ROWS_TO_GUESS_BY, Sheet, choose, find_header, make_sheet, no_rows
from afaray.data.reading.text import as_text
from afaray.errors import InputError

Page = dict[int, list[Any]]
"""Rows of one length, by their numbers. An empty cell is ""."""

_HARMLESS_AREA, _MOST_AREA_PER_CELL = 2_000_000, 20
_ROW_NUMBER = re.compile(rb'row\b[^<>]*? r="(\d+)"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^<>/]*>')


def read_pages(content: bytes, name: str, chosen: str | None = None, liked: str | None = None) -> dict[str, Page]:
    """Each sheet that has any rows, or only the one that is `chosen` or `liked`."""
    try:
        read = _scattered_pages if _is_scattered(content, name) else _dense_pages
        pages = read(content, chosen, liked)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the archive, the XML and each reader have errors of their own
        raise InputError(f"{name} cannot be read as a workbook: {error}. Save it again, without a password.") from None
    if not any(pages.values()):
        raise no_rows(name)
    return {title: rows for title, rows in pages.items() if rows}


def read_workbook(content: bytes, name: str, hints: Collection[str], chosen: str | None, liked: str | None) -> Sheet:
    """The sheet whose header holds the most `hints`."""
    pages = read_pages(content, name, chosen, liked)
    heads = {title: list(islice(page.values(), ROWS_TO_GUESS_BY)) for title, page in pages.items()}
    headers = {title: find_header([list(map(as_text, row)) for row in rows], hints) for title, rows in heads.items()}
    # A sheet that describes the columns also names them, but further down, in a row that is not its first full one.
    ratings = {title: (matches, _is_first_full(heads[title], at)) for title, (at, matches) in headers.items()}
    title, *rivals = (title for title in pages if ratings[title] == max(ratings.values()))
    if rivals and ratings[title][0]:
        raise InputError(f"{name} has this table's columns in {', '.join([title, *rivals])}. {NAME_A_SHEET}")
    at = headers[title][0]
    (names, *rows), (top, *numbers) = list(pages[title].values())[at:], list(pages[title])[at:]
    columns = [_column(cells) for cells in zip(*rows, strict=True)] or [_column([])] * len(names)
    name = f"{name}, sheet {title!r}" if len(pages) > 1 else name
    return make_sheet(name, f"row {top}", list(map(as_text, names)), columns, lambda row: f"row {numbers[row]}")


def _dense_pages(content: bytes, chosen: str | None, liked: str | None) -> dict[str, Page]:
    """Fast, but sets memory aside for the whole rectangle around a sheet's cells."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    titles = choose("sheet", book.sheet_names, chosen, liked)
    return {name: dict(enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1)) for name in titles}


def _scattered_pages(content: bytes, chosen: str | None, liked: str | None) -> dict[str, Page]:
    """Slow, but holds only the rows and columns that have something in them."""
    from openpyxl import load_workbook

    pages = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions that it does not keep
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for title in choose("sheet", [sheet.title for sheet in book.worksheets], chosen, liked):
            book[title].reset_dimensions()
            rows = {
                number: filled
                for number, cells in enumerate(book[title].values, 1)
                if cells and (filled := {place: cell for place, cell in enumerate(cells) if as_text(cell).strip()})
            }
            places = sorted(set().union(*rows.values()))
            pages[title] = {number: [cells.get(place, "") for place in places] for number, cells in rows.items()}
    return pages


def _is_scattered(content: bytes, name: str) -> bool:
    """Whether a few cells of an xlsx file, such as a stray space, lie far from the others."""
    if not content.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(content))
    n_bytes = sum(part.file_size for part in archive.infolist())
    limits.check_swelling(name, len(content), n_bytes)
    limits.check_bytes(f"{name}, unpacked,", n_bytes, limits.MOST_BYTES, "table")
    for part in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]*\.xml", part):
            xml = archive.read(part)
            height = max(map(int, _ROW_NUMBER.findall(xml)), default=0)
            width = max(map(_column_number, set(_FAR_COLUMN.findall(xml))), default=26)
            if height * width > max(_HARMLESS_AREA, _MOST_AREA_PER_CELL * xml.count(b"c>")):
                return True
    return False


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _is_first_full(rows: list[list[Any]], at: int) -> bool:
    filled = [sum(cell != "" for cell in row) for row in rows[: at + 1]]
    return filled.index(max(filled)) == at


def _column(cells: Sequence[Any]) -> pa.ChunkedArray:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]], pa.float64())
    return pa.chunked_array([list(map(as_text, cells))], pa.string())
