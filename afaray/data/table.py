"""A user's table, from a file or from memory, as a data set's recipe."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from afaray.data.dataset import Recipe
from afaray.data.options import Habits, Options, TableKeys, expand_groups
from afaray.data.profile import ROWS_TO_JUDGE_BY, ColumnProfile, Profile, find_doubt, listed
from afaray.data.reading import roles
from afaray.data.reading.columns import OTHER, Column, ColumnReader
from afaray.data.reading.files import open_sheet
from afaray.data.reading.frames import arrow_sheet, to_arrow
from afaray.data.reading.limits import MOST_CATEGORIES
from afaray.data.reading.sheet import Sheet
from afaray.data.source import Header, Table
from afaray.errors import InputError, Place

# From this share of one class on, accuracy says little.
_LOPSIDED = 0.8
_MOST_USUAL_CLASSES = 30


def read_table(
    source: Path | pa.Table, keys: TableKeys, options: Options | None = None, forgiving: bool = False
) -> Recipe:
    """Columns in `drop` are not parsed. If `forgiving`, a column that cannot be read is left out, with its fault."""
    options = options or Options()
    named = _named_columns(keys, options)
    hints = [name for _, name in named]
    sheet = open_sheet(source, hints, keys.sheet) if isinstance(source, Path) else arrow_sheet(source)
    assert keys.target is not None
    try:
        own = {place: sheet.names.require("column", name, place) for place, name in named}
    except InputError as error:
        raise InputError(f"{sheet.header_place}: {error}", error.place) from None
    target, split_by, split_column = (own.get((key,)) for key in ("target", "split_by", "split_column"))
    assert target is not None
    for place, name in own.items():
        if name == target and place[0] in ("drop", "known", "groups", "split_by", "split_column"):
            raise InputError(f"{name!r} is the target. Take it out of {place[0]!r}.", place)

    def under(*wanted: str) -> set[str]:
        return {name for place, name in own.items() if place[0] in wanted}

    kept = roles.labelled(sheet, ColumnReader(sheet, keys), target)
    notes = [*sheet.notes, *_row_notes(sheet, kept)]
    sheet = sheet.keep(kept)
    reader = ColumnReader(sheet, keys)
    classes = reader.levels(target)
    roles.check_classes(sheet, target, classes.names, classes.codes)
    units = None if split_by is None else roles.read_units(sheet, reader, split_by)
    sides = None if split_column is None else roles.read_sides(sheet, reader, split_column, units)
    if units is not None or sides is not None:
        roles.check_split(sheet, target, classes.codes, units, sides)
    notes += _merge_notes(target, classes.merged)
    if len(classes.names) > _MOST_USUAL_CLASSES and all(name.isdigit() for name in classes.names):
        notes.append(f"each of the {len(classes.names)} numbers in {target!r} is a class, and their order is ignored.")

    others = dict.fromkeys(under("drop"), "dropped")
    # A unit such as a site can be a feature too, if the entry says so.
    others |= dict.fromkeys(under("split_by") - under("known", "groups"), "the unit of the split")
    others |= dict.fromkeys(under("split_column"), "the side of the split") | {target: "the class"}
    builder = _Builder(sheet, reader, classes.codes, others, notes)
    builder.read_all(under("categorical"), forgiving, leave_ids=True)
    builder.describe_classes(target, classes.names)
    table, profile = builder.finish(keys, classes.names)
    aside = {
        name: builder.pooled(name, reader.read(name, name in under("categorical", "split_by", "target")))
        for name in under("report_by") - set(table.header.columns)
    }
    return _recipe(
        replace(table, units=units, parts=sides, positions=None if kept.all() else np.flatnonzero(kept)),
        replace(
            profile,
            habits=profile.habits.model_copy(update={"target": target}),
            aside={name: (column.values, column.categories) for name, column in aside.items()},
        ),
    )


def frame_recipe(frame: Any, classes: tuple[str, ...], labels: np.ndarray, categorical: Collection[str] = ()) -> Recipe:
    """From features alone, of which no row and no column is left out. `labels` are positions in `classes`."""
    sheet, keys = arrow_sheet(to_arrow(frame)), TableKeys()
    declared = {sheet.names.require("column", name, ("categorical", index)) for index, name in enumerate(categorical)}
    builder = _Builder(sheet, ColumnReader(sheet, keys), labels, {}, [])
    builder.read_all(declared, forgiving=False, leave_ids=False)
    return _recipe(*builder.finish(keys, classes))


def _recipe(table: Table, profile: Profile) -> Recipe:
    lopsided = np.bincount(table.labels).max() >= _LOPSIDED * len(table.labels)
    return Recipe(table, metric="f1_macro" if lopsided else "accuracy", profile=profile)


def _named_columns(keys: TableKeys, options: Options) -> list[tuple[Place, str]]:
    """Every column that the entry names, with the place where it does."""
    single = {"target": keys.target, "split_by": keys.split_by, "split_column": keys.split_column}
    named: list[tuple[Place, str]] = [((key,), name) for key, name in single.items() if name is not None]
    for group, members in options.groups.items():
        named += [(("groups", group, index), name) for index, name in enumerate(members)]
    lists = {"categorical": keys.categorical, "verbatim": keys.verbatim, "report_by": options.report_by}
    for key, names in (lists | {"drop": options.drop, "known": options.known}).items():
        for index, name in enumerate(names):
            columns = expand_groups([name], options.groups) if key in ("drop", "known", "categorical") else [name]
            named += [((key, index, member), column) for member, column in enumerate(columns)]
    return named


def _row_notes(sheet: Sheet, kept: np.ndarray) -> list[str]:
    notes = [f"the columns {listed(list(map(repr, twins)))} are spelt almost alike." for twins in sheet.names.twins()]
    if n_gone := int((~kept).sum()):
        first = sheet.where(int(kept.argmin()))
        notes.append(f"rows without a label are dropped: {n_gone:,} of {len(kept):,}, the first at {first}.")
    return notes


def _merge_notes(name: str, merged: list[tuple[str, str]]) -> list[str]:
    if not merged:
        return []
    pairs = listed([f"{spelling!r} as {level!r}" for spelling, level in merged], 3)
    return [f"in column {name!r}, afaray reads {pairs}. If they differ, list the column under 'verbatim'."]


class _Builder:
    """Gathers the features' values, and says how each column was read. `others` are no features, and why."""

    def __init__(
        self, sheet: Sheet, reader: ColumnReader, labels: np.ndarray, others: dict[str, str], notes: list[str]
    ) -> None:
        self._sheet, self._reader, self._labels, self._notes = sheet, reader, labels, notes
        self._profiles = {name: ColumnProfile(name, others.get(name, "")) for name in sheet.columns}
        self._waiting = [name for name in sheet.columns if name not in others]
        self._values = np.empty((len(labels), len(self._waiting)), np.float32)
        self._features: dict[str, Column] = {}
        self._sample = np.random.default_rng(0).permutation(len(labels))[:ROWS_TO_JUDGE_BY]

    def read_all(self, categorical: set[str], forgiving: bool, leave_ids: bool) -> None:
        for name in self._waiting:
            try:
                column = self._reader.read(name, name in categorical)
            except InputError as error:
                if not forgiving or error.place == ("decimal",):
                    raise
                self._profiles[name] = ColumnProfile(name, "unreadable", None, str(error), "unreadable")
                continue
            n_levels, n_filled = len(column.categories or ()), np.count_nonzero(~np.isnan(column.values))
            if leave_ids and name not in categorical and n_levels > max(MOST_CATEGORIES, n_filled / 2):
                self._profiles[name] = ColumnProfile(name, "left out", None, f"{n_levels:,} different texts", "text")
                continue
            doubt = find_doubt(name, column.kind, column.values, self._labels, self._sample)
            self._notes += _merge_notes(name, column.merged)
            if column.emptied:
                self._notes.append(
                    f"in column {name!r}, {column.emptied[0]!r} is read as empty. If it means 0, write 0."
                )
            column = self.pooled(name, column)
            self._profiles[name] = ColumnProfile(
                name, column.read_as, 1 - n_filled / len(self._labels), column.summary, doubt
            )
            self._values[:, len(self._features)] = column.values
            self._features[name] = replace(column, values=np.empty(0))

    def pooled(self, name: str, column: Column) -> Column:
        if len(column.categories or ()) <= MOST_CATEGORIES:
            return column
        self._notes.append(
            f"column {name!r} has {len(column.categories or ()):,} categories. "
            f"All but its {MOST_CATEGORIES - 1} commonest are read as {OTHER!r}."
        )
        return column.pooled(MOST_CATEGORIES - 1)

    def describe_classes(self, target: str, classes: tuple[str, ...]) -> None:
        counts = [f"{name} ({count:,})" for name, count in zip(classes, np.bincount(self._labels), strict=True)]
        self._profiles[target] = replace(self._profiles[target], values=listed(counts))

    def finish(self, keys: TableKeys, classes: tuple[str, ...]) -> tuple[Table, Profile]:
        features = self._features
        left_out = tuple(name for name in self._sheet.columns if name not in features)
        categories = tuple(column.categories for column in features.values())
        header = Header(tuple(features), categories, classes, left_out=left_out)
        habits = Habits(
            decimal=self._reader.decimal,
            day_first=self._reader.day_first,
            empty_values=keys.empty_values,
            verbatim=[self._sheet.names.own(name) for name in keys.verbatim],
            dates=[name for name, column in features.items() if column.kind == "dates"],
            units={name: column.unit for name, column in features.items() if column.unit},
        )
        table = Table(header, np.ascontiguousarray(self._values[:, : len(features)]), self._labels)
        return table, Profile(tuple(self._profiles.values()), tuple(self._notes), habits)
