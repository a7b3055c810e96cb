"""Later cases, read as the table that a policy was trained on was read."""

import math
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from afaray.data.profile import listed
from afaray.data.reading import roles
from afaray.data.reading.columns import OTHER, Column, ColumnReader
from afaray.data.reading.dialect import Dialect, Habits
from afaray.data.reading.files import open_sheet
from afaray.data.reading.frames import arrow_sheet, has_names, to_arrow
from afaray.data.reading.numbers import read_numbers, unambiguous
from afaray.data.reading.sheet import NAME_A_SHEET, Sheet
from afaray.data.reading.text import as_text, match_levels, tidy
from afaray.data.source import Header
from afaray.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Cases:
    values: np.ndarray
    """[rows, columns] float32, NaN where a cell is empty or its category is new."""
    filled: np.ndarray
    """[rows, columns] bool"""
    labels: np.ndarray | None
    positions: np.ndarray
    notes: list[str]
    marks: np.ndarray
    """[rows] of str: what is doubtful in each row, or ""."""
    units: np.ndarray | None = None
    """[rows] int64: which unit, such as a patient, each row belongs to."""


def read_cases(table: Any, header: Header, target: str | None, habits: Habits, split_by: str | None = None) -> Cases:
    """`table` is a path, a DataFrame, or a matrix of just these columns. Only rows without a label are left out."""
    sheet = _open(table, header, target, habits)
    names = [sheet.names.own(name) for name in header.columns]
    if lacking := [repr(name) for name in names if name not in sheet.columns]:
        raise InputError(f"{sheet.name} lacks the column{'s' * (len(lacking) > 1)} {listed(lacking)}.", ("columns",))
    notes, labels, kept = list(sheet.notes), None, np.ones(len(sheet.rows), bool)
    if target is not None:
        if target not in sheet.names:
            raise InputError(f"{sheet.name}: {unknown('column', target, sheet.columns)}", ("target",))
        kept, labels = _labels(sheet, sheet.names.own(target), header.classes, habits)
        if not kept.all():
            notes.append(f"rows without a label are dropped: {(~kept).sum():,} of {len(kept):,}.")
    sheet = sheet.keep(kept)
    reader, values = _reader(sheet, habits), np.empty((len(sheet.rows), len(names)), np.float32)
    filled = np.empty(values.shape, bool)
    for place, (name, own, categories) in enumerate(zip(header.columns, names, header.categories, strict=True)):
        if categories is None:
            values[:, place] = _measured(sheet, reader, own, name, habits)
            filled[:, place] = ~np.isnan(values[:, place])
            continue
        texts = reader.texts(own)
        codes = _codes(texts.distinct.tolist(), categories, name in habits.verbatim)
        values[:, place], filled[:, place] = texts.spread(codes, np.nan), texts.codes >= 0
        if new := texts.distinct[np.isnan(codes)].tolist():
            notes.append(f"column {own!r} has new categories, which count as unknown: {listed(list(map(repr, new)))}.")
    has_units = split_by is not None and split_by in sheet.names
    units = roles.read_units(sheet, reader, sheet.names.own(split_by)) if split_by and has_units else None
    return Cases(values, filled, labels, np.flatnonzero(kept), notes, np.full(len(values), "", object), units)


def parse_value(value: Any, column: str, categories: tuple[str, ...] | None, habits: Habits) -> float:
    """One typed answer: NaN if it is empty, and for a category its position."""
    if not pd.api.types.is_scalar(value):
        raise InputError(f"{value!r} is not a single value.")
    if pd.isna(value):
        return math.nan
    if categories is None and type(value) in (int, float) and abs(value) < 1e38 and not habits.empty_values:
        return float(value)
    text = tidy(as_text(value.item() if isinstance(value, np.number) else value))
    if categories is None and not isinstance(value, Real) and ("," in text or habits.decimal == ","):
        unambiguous(text, read_numbers([text]))
    # Whoever writes an ambiguous number has been stopped above, so the point decides nothing.
    sheet = Sheet("", {column: pa.chunked_array([[text]])}, np.arange(1), lambda _: "")
    reader = _reader(sheet, habits.model_copy(update={"decimal": None}))
    if categories is None:
        if isinstance(value, bool | np.bool_):
            return float(value)
        try:
            return float(_measured(sheet, reader, column, column, habits)[0])
        except InputError:
            unit = f" in {habits.units[column]}" if column in habits.units else ""
            wanted = "a date such as 2024-01-31" if column in habits.dates else f"a number{unit}"
            raise InputError(f"{text!r} is not {wanted}.") from None
    if text not in categories and reader.texts(column).distinct.empty:
        return math.nan
    (code,) = _codes([text], categories, column in habits.verbatim)
    if math.isnan(code):
        raise InputError(unknown("category", text, categories))
    return float(code)


def _open(table: Any, header: Header, target: str | None, habits: Habits) -> Sheet:
    if isinstance(table, str | PathLike):
        try:
            hints = [*header.columns, *([target] if target else [])]
            return open_sheet(Path(table).expanduser(), hints, _dialect(habits), habits)
        except InputError as error:  # there is no spec in which to name a sheet
            raise InputError(str(error).replace(NAME_A_SHEET, "Name one with --sheet."), error.place) from None
    cells = to_arrow(table)
    if has_names(table):
        return arrow_sheet(cells)
    if cells.num_columns != len(header.columns):
        raise InputError(f"the array has {cells.num_columns} columns. Give these: {listed(list(header.columns))}.")
    return arrow_sheet(cells.rename_columns(header.columns))


def _dialect(habits: Habits) -> Dialect:
    """The habits that a later table cannot overrule."""
    return Dialect(empty_values=habits.empty_values, verbatim=habits.verbatim).model_copy(
        update={"edition": habits.edition}
    )


def _reader(sheet: Sheet, habits: Habits) -> ColumnReader:
    return ColumnReader(sheet, _dialect(habits), habits)


def _labels(sheet: Sheet, target: str, classes: tuple[str, ...], habits: Habits) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have a label, and theirs."""
    texts = _reader(sheet, habits).texts(target)
    kept, labels = texts.codes >= 0, texts.spread(np.array(match_levels(texts.distinct, classes), np.int64), 0)
    if (labels < 0).any():
        problem = f"is not a class that the policy knows: {listed(list(classes))}. Correct it, or remove the row."
        raise sheet.fault(target, labels < 0, problem)
    if not kept.any():
        raise InputError(f"{sheet.name}, column {target!r}: no row has a class. Fill it in.")
    return kept, labels[kept]


def _codes(texts: list[str], categories: tuple[str, ...], verbatim: bool) -> np.ndarray:
    codes = np.array(match_levels(texts, categories, verbatim), float)
    return np.where(codes < 0, categories.index(OTHER) if OTHER in categories else np.nan, codes)


def _measured(sheet: Sheet, reader: ColumnReader, own: str, name: str, habits: Habits) -> np.ndarray:
    if pa.types.is_boolean(sheet.columns[own].type):
        return sheet.cells(own).cast(pa.float64()).to_numpy()
    column, unit = reader.measured(own), habits.units.get(name, "")
    if problem := _mismatch(column, unit, name in habits.dates):
        raise sheet.fault(own, ~np.isnan(column.values), f"{problem} Convert the column.")
    return column.values


def _mismatch(column: Column, unit: str, was_date: bool) -> str | None:
    if column.kind == "dates" and not was_date:
        return "is a date, but the policy was trained on numbers."
    if column.unit not in ("", unit):
        return f"is in {column.unit}, but the policy was trained on {f'numbers in {unit}' if unit else 'bare numbers'}."
    return None
