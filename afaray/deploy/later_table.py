"""Reads a later table into the rows that a policy plays, and writes rows as such a table."""

import warnings
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from afaray.data.cases import read_cases
from afaray.data.profile import listed
from afaray.data.reading import roles
from afaray.data.reading.columns import ColumnReader
from afaray.data.reading.dialect import Dialect
from afaray.data.reading.files import open_sheet
from afaray.data.reading.frames import arrow_sheet, to_arrow
from afaray.data.source import Header
from afaray.deploy.contents import Contents, unlabelled
from afaray.deploy.pictures import read_pictures
from afaray.errors import InputError, Place, unknown
from afaray.problem import Problem, Rows, stream
from afaray.problem.initializers import give_at_random

_TEST_PART = 2
# A few odd values are outliers. This many, and this share of a column, point to another unit or coding.
_FEWEST_ODD, _ODD_SHARE = 5, 0.25
_HINTS: dict[Place, str] = {
    ("columns",): "If it is a test that cannot be had, name it with --unavailable (in Python, unavailable=).",
    ("target",): "Name the column of classes with --target (in Python, target=).",
}


@dataclass(frozen=True, eq=False)
class LaterTable:
    rows: Rows
    """In the order of play."""
    back: Tensor
    """The indices that put `rows` in the table's order again."""
    index: pd.Index
    """What the table calls each row, in its own order."""


def read_rows(contents: Contents, table: Any, unavailable: Tensor, target: str | None = None) -> tuple[Rows, pd.Index]:
    """The rows, and what the table calls them. `unavailable` marks actions. With `target`, the rows have labels."""
    table = Path(table).expanduser() if isinstance(table, str | PathLike) else table
    if contents.problem.needs_backbone:
        rows, index = read_pictures(contents.problem, table, labelled=target is not None)
    else:
        rows = _read(contents, table, unavailable, target)
        positions = rows.positions.numpy()
        index = table.index[positions] if isinstance(table, pd.DataFrame) else pd.Index(positions)
    return rows.block(unavailable[None], contents.problem.unmasker), index


def read_later(contents: Contents, table: Any, unavailable: Tensor, target: str | None = None) -> LaterTable:
    """`read_rows`, made ready to play as the sweep made its test rows."""
    (rows, index), reading = read_rows(contents, table, unavailable, target), contents.reading
    _warn_of_odd_columns(contents, rows.values)
    source, read = contents.source, contents.problem.unmasker.columns(~unavailable)
    if target is not None and source and source.begins(rows.values, read):
        warnings.warn(
            f"the first {source.n_rows:,} rows are the table that the policy was made from, and it was trained on most "
            "of them. These scores overstate what it does on new cases: leave those rows out.",
            stacklevel=4,
        )
    order, sweep_rows = torch.arange(len(rows)), contents.sweep_rows
    if sweep_rows and (of_sweep := sweep_rows.order_of_play(rows.values)) is not None:
        order, rows = of_sweep, rows.take(of_sweep)
        if sweep_rows.blocked is not None:
            warnings.warn("these are the sweep's test rows, so its missingness blocks them as it did.", stacklevel=4)
            rows = replace(rows, available=rows.available & ~sweep_rows.blocked)
    if reading.known_at_random:
        generator = stream(contents.player.fitted.seed, "initializer", _TEST_PART)
        rows = give_at_random(rows, reading.known_at_random, generator)
    return LaterTable(rows, order.argsort(), index)


def read_units(contents: Contents, table: Any, rows: Rows, target: str, column: str | None) -> np.ndarray | None:
    """[rows]: which unit, such as a patient, each of `rows` belongs to. `column` is by default the sweep's."""
    wanted = column or contents.reading.split_by
    if wanted is None:
        return None
    if contents.problem.needs_backbone:
        raise InputError("Pictures have no column of units. Leave out --split-by (in Python, split_by=).")
    if isinstance(table, str | PathLike):
        sheet = open_sheet(Path(table).expanduser(), [*contents.problem.columns, target])
    else:
        sheet = arrow_sheet(to_arrow(table))
    if wanted not in sheet.names:
        if column is not None:
            raise InputError(f"{sheet.name}: {unknown('column', column, sheet.columns)}")
        warnings.warn(
            f"{sheet.name} lacks {wanted!r}, so the intervals resample rows, and are too narrow if one {wanted} has "
            "several. Name that column with --split-by (in Python, split_by=).",
            stacklevel=3,
        )
        return None
    positions = rows.positions.numpy()
    sheet = sheet.keep(np.isin(np.arange(len(sheet.rows)), positions))
    units = roles.read_units(sheet, ColumnReader(sheet, Dialect()), sheet.names.own(wanted))
    return units[positions.argsort().argsort()]


def _warn_of_odd_columns(contents: Contents, values: Tensor) -> None:
    problem, experience = contents.problem, contents.experience
    if experience is None or problem.image is not None:
        return
    odd = []
    for place, (name, levels) in enumerate(zip(problem.columns, problem.categories, strict=True)):
        n_odd = 0 if levels else int(experience.implausible(place, values[:, place]).sum())
        if n_odd >= _FEWEST_ODD and n_odd >= _ODD_SHARE * (n_filled := int((~values[:, place].isnan()).sum())):
            odd.append(f"{name} ({n_odd:,} of {n_filled:,})")
    if odd:
        advice = "Check the units, the codes, and how empty cells are written."
        warnings.warn(f"many values are unlike the training rows in {listed(odd)}. {advice}", stacklevel=5)


def _read(contents: Contents, table: Any, unavailable: Tensor, target: str | None) -> Rows:
    problem = contents.problem
    # A table with names may lack the columns of what is unavailable.
    needed = problem.unmasker.columns(~unavailable) | (not isinstance(table, Path | pd.DataFrame))
    places = needed.nonzero()[:, 0].tolist()
    header = Header(
        tuple(problem.columns[place] for place in places),
        tuple(problem.categories[place] for place in places),
        problem.classes,
    )
    try:
        cases = read_cases(table, header, target, contents.reading.habits)
    except InputError as error:
        if error.place in _HINTS:
            raise InputError(f"{error} {_HINTS[error.place]}") from None
        raise
    for note in cases.notes:
        warnings.warn(note, stacklevel=5)
    values = torch.full((len(cases.values), len(problem.columns)), torch.nan)
    filled = torch.zeros(values.shape, dtype=torch.bool)
    values[:, places], filled[:, places] = torch.tensor(cases.values), torch.tensor(cases.filled)
    available = (problem.unmasker.count(filled) > 0) | (contents.reading.empty == "impute")
    rows = replace(unlabelled(values, available), positions=torch.tensor(cases.positions))
    return rows if cases.labels is None else replace(rows, labels=torch.tensor(cases.labels))


def as_frame(problem: Problem, values: Tensor) -> pd.DataFrame:
    """`values` [rows, columns] under their names, with categories as text."""
    columns = {
        name: column if levels is None else pd.Categorical.from_codes(np.nan_to_num(column, nan=-1).astype(int), levels)
        for name, levels, column in zip(problem.columns, problem.categories, values.numpy().T, strict=True)
    }
    return pd.DataFrame(columns)
