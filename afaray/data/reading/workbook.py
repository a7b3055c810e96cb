"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from afaray.data.reading.sheet import NAME_A_SHEET, ROWS_TO_GUESS_BY, Sheet, find_header, make_sheet, no_rows
from afaray.data.reading.text import Spellings, as_text
from afaray.errors import InputError


def read_pages(content: bytes, name: str, chosen: str | None = None) -> dict[str, list[list[Any]]]:
    """The rows of each sheet that has any, or of the `chosen` one, from row 1."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = book.sheet_names
        titles = titles if chosen is None else [Spellings(titles).require("sheet", chosen, ("sheet",))]
        pages = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in titles}
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}. Save it again, without a password.") from None
    if not any(pages.values()):
        raise no_rows(name)
    return {title: rows for title, rows in pages.items() if rows}


def read_workbook(content: bytes, name: str, hints: Collection[str], chosen: str | None) -> Sheet:
    """The sheet whose header holds the most `hints`."""
    pages = read_pages(content, name, chosen)
    headers = {
        title: find_header([list(map(as_text, row)) for row in rows[:ROWS_TO_GUESS_BY]], hints)
        for title, rows in pages.items()
    }
    # A sheet that describes the columns also names them, but further down, in a row that is not its first full one.
    ratings = {title: (matches, _is_first_full(pages[title], at)) for title, (at, matches) in headers.items()}
    title, *rivals = (title for title in pages if ratings[title] == max(ratings.values()))
    if rivals and ratings[title][0]:
        raise InputError(f"{name} has this table's columns in {', '.join([title, *rivals])}. {NAME_A_SHEET}")
    at = headers[title][0]
    names, *rows = pages[title][at:]
    columns = [_column(cells) for cells in zip(*rows, strict=True)] or [_column([])] * len(names)
    name = f"{name}, sheet {title!r}" if len(pages) > 1 else name
    return make_sheet(name, f"row {at + 1}", list(map(as_text, names)), columns, lambda row: f"row {at + row + 2}")


def _is_first_full(rows: list[list[Any]], at: int) -> bool:
    filled = [sum(cell != "" for cell in row) for row in rows[: at + 1]]
    return filled.index(max(filled)) == at


def _column(cells: Sequence[Any]) -> pa.ChunkedArray:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]], pa.float64())
    return pa.chunked_array([list(map(as_text, cells))], pa.string())
