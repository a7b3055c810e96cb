"""The subgroups that the report and `evaluate` compare."""

from collections.abc import Callable

import numpy as np

from afaray.data.profile import Profile
from afaray.data.source import Source, Table
from afaray.errors import InputError, unknown
from afaray.problem import Problem

Subgroups = dict[str, tuple[list[str], np.ndarray]]
"""For each column its levels, and each row's position among them."""

_MOST_NUMBERS = 12
# Each further comparison makes all of them less able to show a difference.
_MOST_KNOWN_COLUMNS, _MOST_KNOWN_LEVELS = 4, 6
_EMPTY = "(empty)"


def find_subgroups(source: Source, profile: Profile, columns: list[str]) -> Subgroups:
    """Those of `report_by`."""
    header, subgroups = source.header, {}
    for index, column in enumerate(columns):
        if not isinstance(source, Table):
            raise InputError("only a table has subgroups, and this data set is none. Remove it.", ("report_by",))
        if column in profile.aside:
            subgroups[column] = levels_of(*profile.aside[column])
        elif column in header.columns:
            place = header.columns.index(column)
            subgroups[column] = levels_of(source.values[:, place], header.categories[place])
        else:
            raise InputError(unknown("column", column, [*header.columns, *header.left_out]), ("report_by", index))
    return subgroups


def known_subgroups(source: Source, problem: Problem) -> Subgroups:
    """Those of the first known columns that have only a few values, such as sex."""
    subgroups: Subgroups = {}
    if not isinstance(source, Table):
        return subgroups
    for column, action in zip(problem.columns, problem.unmasker.action_of_column.tolist(), strict=True):
        if action == problem.n_actions and len(subgroups) < _MOST_KNOWN_COLUMNS:
            values = source.values[:, place := source.header.columns.index(column)]
            if 1 < len(np.unique(values[~np.isnan(values)])) <= _MOST_KNOWN_LEVELS:
                subgroups[column] = levels_of(values, source.header.categories[place])
    return subgroups


def _shown(number: float) -> str:
    return np.format_float_positional(np.float32(number), trim="-")


def levels_of(
    values: np.ndarray, categories: tuple[str, ...] | None, shown: Callable[[float], str] = _shown
) -> tuple[list[str], np.ndarray]:
    """Many numbers are cut at their quartiles."""
    filled = ~np.isnan(values)
    distinct, found = np.unique(values[filled], return_inverse=True)
    if categories is not None:
        levels = [categories[int(code)] for code in distinct]
    elif len(distinct) <= _MOST_NUMBERS:
        levels = list(map(shown, distinct))
    else:
        tops = np.unique(np.quantile(values[filled], [0.25, 0.5, 0.75, 1], method="lower"))
        bottoms = distinct[np.append(0, distinct.searchsorted(tops[:-1], "right"))]
        levels = [" to ".join(dict.fromkeys(map(shown, ends))) for ends in zip(bottoms, tops, strict=True)]
        found = tops.searchsorted(values[filled])
    codes = np.full(len(values), len(levels), np.int32)
    codes[filled] = found
    return levels if filled.all() else [*levels, _EMPTY], codes
