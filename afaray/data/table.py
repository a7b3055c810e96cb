"""Reads a CSV file. What it cannot read with certainty it refuses, naming the line and the fix."""

import csv
import gzip
import io
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from afaray.data.source import Header, Table
from afaray.data.splits import FEWEST_ROWS_PER_CLASS
from afaray.errors import InputError, unknown

EMPTY_SPELLINGS = ["", "na", "n/a", "#n/a", "nan", "null", "?"]
MOST_CATEGORIES = 200
_DELIMITERS = ",;\t|"
_CHARACTERS_TO_GUESS_BY = 10_000
# A number with a bound or a unit. A few such values are bands, like "<5"; many are measurements.
_MEASURED = r"[<>=≤≥~]* ?[-+]?[0-9]*[.,]?[0-9]+ ?[^0-9]{0,12}"
_MOST_BANDS = 12
# Digits with nothing but separators, signs and units of money or percent around them: a number in another spelling.
_NUMBER_LIKE = "[-+\u2212(]?[$€£¥]? ?[-\u2212]?[0-9][0-9.,'\u2019 \u00a0\u202f]*(?:[eE][-+]?[0-9]+)?[$€£¥%)-]?"


def read_table(path: Path, target: str, drop: Collection[str] = (), categorical: Collection[str] = ()) -> Table:
    """Columns of numbers stay numbers and columns of text become categories. Those in `drop` are not parsed."""
    cells = _read_cells(path, target)
    for key, names in (("drop", drop), ("categorical", categorical)):
        for index, name in enumerate(names):
            if name == target:
                raise InputError(f"{name!r} is the target. Take it out of this list.", (key, index))
            if name not in cells:
                raise InputError(unknown("column", name, cells.columns), (key, index))
    header_labels, labels = _read_labels(path, cells.pop(target))
    values = np.zeros(cells.shape, np.float32)
    categories: list[tuple[str, ...] | None] = [None] * cells.shape[1]
    for place, name in enumerate(cells.columns):
        if name not in drop:
            categories[place], values[:, place] = _read_column(path, cells[name], name in categorical)
    return Table(Header(tuple(cells.columns), tuple(categories), header_labels), values, labels)


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except FileNotFoundError:
        siblings = sorted(file.name for file in path.parent.glob(f"*{path.suffix}"))
        raise InputError(f"{path} does not exist: {unknown('file', path.name, siblings)}", ("path",)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}.", ("path",)) from None
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save it as CSV in UTF-8.", ("path",)) from None
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV in UTF-8.", ("path",))
    return unicodedata.normalize("NFC", text)


def _read_cells(path: Path, target: str) -> pd.DataFrame:
    """Every cell as stripped text, NaN where empty, indexed by line number."""
    text = _read_text(path)
    first_line = next(iter(text.lstrip()[:_CHARACTERS_TO_GUESS_BY].splitlines()[:1]), "")
    delimiter = max(_DELIMITERS, key=lambda mark: len(next(csv.reader([first_line], delimiter=mark), [])))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    records, line = {}, 1
    try:
        for record in reader:
            if "".join(record).strip():
                records[line] = record
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check its quotes: they come in pairs.", ("path",)) from None
    if len(records) < 2:
        raise InputError(f"{path} has no rows. It needs a line of column names, then a line per row.", ("path",))
    header_line = next(iter(records))
    names = [name.strip() for name in records.pop(header_line)]
    if target not in names:
        title = sum(map(bool, names)) < len(next(reversed(records.values()))) / 2 or len(names) == 1
        hint = " If this line is a title, remove it: the column names come first." if title else ""
        raise InputError(f"{path}, line {header_line}: {unknown('column', target, names)}{hint}", ("target",))
    for line, record in records.items():
        if len(record) != len(names):
            raise InputError(
                f"{path}, line {line}: {len(record)} cells, but line {header_line} names {len(names)} columns. "
                "Give every row one cell per column.",
                ("path",),
            )
    cells = pd.DataFrame(list(records.values()), index=list(records), dtype="string[pyarrow]")
    cells = cells.apply(lambda column: column.str.strip())
    return _named(path, header_line, names, cells.mask(cells.apply(lambda c: c.str.lower().isin(EMPTY_SPELLINGS))))


def _named(path: Path, line: int, names: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    for place, name in enumerate(names):
        # pandas and R save their row numbers as a first column without a name.
        if not name and cells[place].notna().any() and not (place == 0 and _are_row_numbers(cells[place])):
            raise InputError(f"{path}, line {line}: column {place + 1} has no name. Name it or remove it.", ("path",))
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{path}, line {line}: {count} columns are named {name!r}. Rename them.", ("path",))
    return cells.set_axis(names, axis=1).loc[:, [bool(name) for name in names]]


def _are_row_numbers(cells: pd.Series) -> bool:
    return cells.is_unique and bool(cells.fillna("").str.isdigit().all())


def _fault(path: Path, cells: pd.Series, at: pd.Series, problem: str, key: str = "path") -> InputError:
    line = at.idxmax()
    value = "the cell" if pd.isna(cells[line]) else repr(cells[line])
    return InputError(f"{path}, line {line}, column {cells.name!r}: {value} {problem}", (key,))


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype(object), errors="coerce").astype(float)


def _levels(path: Path, cells: pd.Series) -> tuple[tuple[str, ...], np.ndarray]:
    """The sorted distinct values as text, and each cell's position among them (-1 if empty). 1.0 and 1 are one."""
    if _numbers(cells).notna().equals(cells.notna()):
        # Codes such as 250.1 and 250.10, or 042 and 42, stay apart.
        codes = cells.str.removesuffix(".0")
        levels = sorted(codes.dropna().unique(), key=lambda level: (float(level), level))
        return tuple(levels), pd.Index(levels).get_indexer(codes)
    codes, levels = pd.factorize(cells, sort=True)
    # Single letters are often codes in which case matters; words that differ only in case are slips.
    folded = cells.str.casefold()
    slips = cells.drop_duplicates().str.casefold().duplicated().reindex(cells.index, fill_value=False)
    if (slips := slips & (folded.str.len() > 1).fillna(False)).any():
        raise _fault(path, cells, slips, "is spelt in another letter case further up. Use one spelling.")
    return tuple(levels), codes


def _read_labels(path: Path, cells: pd.Series) -> tuple[tuple[str, ...], np.ndarray]:
    if cells.isna().any():
        raise _fault(path, cells, cells.isna(), "gives no class. Fill it in, or remove the row.", "target")
    classes, labels = _levels(path, cells)
    if len(classes) < 2:
        raise InputError(f"{path}: column {cells.name!r} holds one class only. Choose another target.", ("target",))
    rare = pd.Series(np.bincount(labels)[labels] < FEWEST_ROWS_PER_CLASS, cells.index)
    if rare.any():
        raise _fault(
            path,
            cells,
            rare,
            f"is a class of fewer than {FEWEST_ROWS_PER_CLASS} rows, too rare to split. Merge it with another class "
            "or remove it; a target that is a measurement has to be cut into classes first.",
            "target",
        )
    return classes, labels.astype(np.int64)


def _read_column(path: Path, cells: pd.Series, categorical: bool) -> tuple[tuple[str, ...] | None, np.ndarray]:
    numbers = _numbers(cells)
    text = numbers.isna() & cells.notna()
    if not categorical and not text.any():
        huge = numbers.abs() > np.finfo(np.float32).max
        if huge.any():
            raise _fault(path, cells, huge, "is infinite or beyond 3.4e38. Empty the cell or correct it.")
        return None, numbers.to_numpy() + 0.0  # adding zero turns -0.0 into 0.0
    misspelt = text & cells.str.fullmatch(_NUMBER_LIKE).fillna(False)
    if cells[text & cells.str.fullmatch(_MEASURED).fillna(False)].nunique() > _MOST_BANDS:
        misspelt = text
    mostly_numbers = numbers.count() > text.sum() or numbers.nunique() > cells[text].nunique()
    if not categorical and (misspelt.any() or mostly_numbers):
        raise _fault(
            path,
            cells,
            misspelt if misspelt.any() else text,
            "is not a plain number. Write numbers like -1234.5 and leave unknown ones empty, "
            "or list the column under 'categorical' or 'drop'.",
        )
    levels, codes = _levels(path, cells)
    if len(levels) > MOST_CATEGORIES:
        raise InputError(
            f"{path}: column {cells.name!r} has {len(levels)} different texts, and at most {MOST_CATEGORIES} "
            "categories are read. If it is an id or a date, list it under 'drop'.",
            ("path",),
        )
    return levels, np.where(codes < 0, np.nan, codes)
