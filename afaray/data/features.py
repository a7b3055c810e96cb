"""Gathers the values of a sheet's features, and says how each column was read."""

from dataclasses import replace

import numpy as np

from afaray.data.options import TableKeys
from afaray.data.profile import ROWS_TO_JUDGE_BY, ColumnProfile, Profile, find_doubt, listed
from afaray.data.reading.columns import OTHER, Column, ColumnReader
from afaray.data.reading.dialect import Habits
from afaray.data.reading.limits import MOST_CATEGORIES
from afaray.data.reading.sheet import Sheet
from afaray.data.source import Header, Table
from afaray.errors import InputError


def merge_notes(name: str, merged: list[tuple[str, str]]) -> list[str]:
    if not merged:
        return []
    pairs = listed([f"{spelling!r} as {level!r}" for spelling, level in merged], 3)
    return [f"in column {name!r}, afaray reads {pairs}. If they differ, list the column under 'verbatim'."]


class Features:
    """`others` are the columns that are no features, each with its role."""

    def __init__(
        self, sheet: Sheet, reader: ColumnReader, labels: np.ndarray, others: dict[str, str], notes: list[str]
    ) -> None:
        self._sheet, self._reader, self._labels, self._notes = sheet, reader, labels, notes
        self._profiles = {name: ColumnProfile(name, others.get(name, "")) for name in sheet.columns}
        self._waiting = [name for name in sheet.columns if name not in others]
        self._values = np.empty((len(labels), len(self._waiting)), np.float32)
        self._features: dict[str, Column] = {}
        self._sample = np.random.default_rng(0).permutation(len(labels))[:ROWS_TO_JUDGE_BY]

    def read_all(self, categorical: set[str], forgiving: bool) -> None:
        for name in self._waiting:
            try:
                column = self._reader.read(name, name in categorical)
            except InputError as error:
                if not forgiving or error.place == ("decimal",):
                    raise
                self._profiles[name] = ColumnProfile(name, "unreadable", None, str(error), "unreadable")
                continue
            n_levels, n_filled = len(column.categories or ()), np.count_nonzero(~np.isnan(column.values))
            if name not in categorical and n_levels > max(MOST_CATEGORIES, n_filled / 2):
                self._profiles[name] = ColumnProfile(name, "left out", None, f"{n_levels:,} different texts", "text")
                continue
            doubt = find_doubt(name, column.kind, column.values, self._labels, self._sample)
            self._notes += merge_notes(name, column.merged)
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
            sheet=keys.sheet,
            encoding=keys.encoding,
            encoding_used=self._sheet.encoding,
            empty_values=keys.empty_values,
            verbatim=[self._sheet.names.own(name) for name in keys.verbatim],
            dates=[name for name, column in features.items() if column.kind == "dates"],
            units={name: column.unit for name, column in features.items() if column.unit},
        ).model_copy(update={"edition": keys.edition})
        table = Table(header, np.ascontiguousarray(self._values[:, : len(features)]), self._labels)
        return table, Profile(tuple(self._profiles.values()), tuple(self._notes), habits)
