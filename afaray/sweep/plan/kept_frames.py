"""Rows that came from Python, as a results folder keeps them: without the cells that the sweep does not use."""

from typing import Any

import numpy as np
import pyarrow as pa

from afaray.data.dataset import Dataset
from afaray.data.reading.columns import ColumnReader
from afaray.data.reading.frames import arrow_sheet
from afaray.data.reading.roles import read_units
from afaray.data.reading.text import Spellings
from afaray.data.source import Table
from afaray.sweep.spec.schema import DatasetEntry


def used_cells(frame: pa.Table, entry: DatasetEntry, dataset: Dataset) -> pa.Table:
    """Unused columns stay, empty, since the entry may name them. So do rows without a label, which hold their place.

    Units, such as patients' names, become numbers.
    """
    sheet, table = arrow_sheet(frame), dataset.recipe.source
    assert isinstance(table, Table)
    labelled = np.ones(len(frame), bool) if table.positions is None else np.isin(sheet.rows, table.positions)
    places = pa.array(labelled.cumsum() - 1, mask=~labelled)
    used = Spellings([*dataset.problem.columns, *filter(None, [entry.target, entry.split_column, *entry.report_by])])
    kept = sheet.keep(labelled)
    columns = {name: kept.cells(name).take(places) if name in used else pa.nulls(len(frame)) for name in sheet.columns}
    if entry.split_by is not None and entry.split_by not in used:
        name = sheet.names.own(entry.split_by)
        columns[name] = pa.array(read_units(kept, ColumnReader(kept, entry), name)).take(places)
    return pa.table(columns)


def dropping_unused(entry: DatasetEntry, dataset: Dataset) -> dict[str, Any]:
    """The keys that drop by name what was left out for its content, such as ids, and will now be empty."""
    named = Spellings([*entry.drop, *filter(None, [entry.target, entry.split_by, entry.split_column])])
    grouped = Spellings([column for group, members in entry.groups.items() if group in named for column in members])
    unnamed = [name for name in dataset.recipe.source.header.left_out if name not in named and name not in grouped]
    if not unnamed:
        return {}
    gone = Spellings(unnamed)
    left = {group: [name for name in members if name not in gone] for group, members in entry.groups.items()}
    # A price may still name a group that has no column left.
    emptied = [group for group, members in left.items() if not members]
    return {
        "drop": [*entry.drop, *unnamed, *emptied],
        "known": [name for name in entry.known if name not in gone and name not in Spellings(emptied)],
        "groups": {group: members or entry.groups[group] for group, members in left.items()},
    }
