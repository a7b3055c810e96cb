"""Weka's ARFF, dense or sparse, with the stray tabs and commas of published files."""

import re
from collections.abc import Iterator

import pyarrow as pa

from afaray.data.reading.dialect import Dialect
from afaray.data.reading.limits import check_size
from afaray.data.reading.sheet import Sheet, make_sheet, text_columns
from afaray.errors import InputError

SIGNATURE = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*(?:,|$)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
# A percent sign that ends a cell such as 12% starts no comment.
_UNCOMMENTED = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|(?<=\d)%(?= *(?:[,\t}}%]|$))|[^%])*+")


def read_arff(content: bytes, name: str, dialect: Dialect) -> Sheet:
    numbered = enumerate(map(bytes.strip, content.splitlines()), 1)
    lines = ((number, line.decode()) for number, line in numbered if line and not line.startswith(b"%"))
    if not dialect.is_first_edition:
        lines = ((number, _uncommented(line)) for number, line in lines)
    names, levels = [], list[list[str] | None]()
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]))
            levels.append(_split(attribute[2][1:].rpartition("}")[0]) if attribute[2].startswith("{") else None)
        elif not line.lower().startswith("@relation"):
            raise InputError(f"{name}, line {number}: expected '@attribute NAME TYPE' or '@data'. Correct this line.")
    check_size(name, n_rows=content.count(b"\n"), n_columns=len(names))
    zeros = [_unquoted(declared[0]) if declared else "0" for declared in levels]
    line_numbers: list[int] = []

    def rows() -> Iterator[list[str]]:
        for number, line in lines:
            cells = _filled_in(line, zeros) if line.startswith("{") else _cells(line, len(names))
            if len(cells) != len(names):
                raise InputError(
                    f"{name}, line {number}: this row does not fit the {len(names)} attributes. "
                    "Give one value for each, and '?' where it is unknown."
                )
            line_numbers.append(number)
            yield cells

    texts = text_columns(rows(), len(names))
    columns: list[pa.ChunkedArray] = [
        cells if declared is None else cells.dictionary_encode() for cells, declared in zip(texts, levels, strict=True)
    ]
    return make_sheet(name, "", names, columns, lambda row: f"line {line_numbers[row]}")


def _uncommented(line: str) -> str:
    return kept[0].rstrip() if "%" in line and (kept := _UNCOMMENTED.match(line)) else line


def _cells(line: str, n_names: int) -> list[str]:
    """Tabs and spaces part cells too, unless commas alone give each attribute its value."""
    cells = _split(line)
    return [_unquoted(cell) for cell in (cells if len(cells) == n_names else _WORD.findall(line))]


def _split(line: str) -> list[str]:
    """ARFF writes an unknown value as '?', so an empty cell is a stray comma."""
    cells = _CELL.findall(line) if "'" in line or '"' in line else line.split(",")
    return [cell for cell in map(str.strip, cells) if cell]


def _unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if cell[0] in "'\"" and cell[-1] == cell[0] else cell


def _filled_in(line: str, zeros: list[str]) -> list[str]:
    """The cells of a sparse row; none if it is faulty."""
    cells = list(zeros)
    for pair in _split(line[1:].rpartition("}")[0]):
        place, *value = pair.split(maxsplit=1)
        if not value or not place.isdecimal() or int(place) >= len(cells):
            return []
        cells[int(place)] = _unquoted(value[0])
    return cells
