"""The subgroups of `report_by`."""

import numpy as np

from afaray.data.profile import Profile
from afaray.data.source import Source, Table
from afaray.errors import InputError, unknown

_MOST_NUMBERS = 12
_EMPTY = "(empty)"


def find_subgroups(source: Source, profile: Profile, columns: list[str]) -> dict[str, tuple[list[str], np.ndarray]]:
    """For each column its levels, and each row's position among them."""
    header, subgroups = source.header, {}
    for index, column in enumerate(columns):
        if not isinstance(source, Table):
            raise InputError("only a table has subgroups, and this data set is none. Remove it.", ("report_by",))
        if column in profile.aside:
            subgroups[column] = _levels(*profile.aside[column])
        elif column in header.columns:
            place = header.columns.index(column)
            subgroups[column] = _levels(source.values[:, place], header.categories[place])
        else:
            raise InputError(unknown("column", column, [*header.columns, *header.left_out]), ("report_by", index))
    return subgroups


def _levels(values: np.ndarray, categories: tuple[str, ...] | None) -> tuple[list[str], np.ndarray]:
    """Many numbers are cut at their quartiles."""
    filled = ~np.isnan(values)
    distinct, found = np.unique(values[filled], return_inverse=True)
    if categories is not None:
        levels = [categories[int(code)] for code in distinct]
    elif len(distinct) <= _MOST_NUMBERS:
        levels = list(map(_shown, distinct))
    else:
        tops = np.unique(np.quantile(values[filled], [0.25, 0.5, 0.75, 1], method="lower"))
        bottoms = distinct[np.append(0, distinct.searchsorted(tops[:-1], "right"))]
        levels = [" to ".join(dict.fromkeys(map(_shown, ends))) for ends in zip(bottoms, tops, strict=True)]
        found = tops.searchsorted(values[filled])
    codes = np.full(len(values), len(levels), np.int32)
    codes[filled] = found
    return levels if filled.all() else [*levels, _EMPTY], codes


def _shown(number: np.floating) -> str:
    return np.format_float_positional(np.float32(number), trim="-")
