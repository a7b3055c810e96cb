"""How a user's table was read, and which of its columns look wrong."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from afaray.data.reading.dialect import Habits

Doubt = Literal["id", "text", "unit", "code", "date", "constant", "leak", "sentinel", "unreadable"]

ROWS_TO_JUDGE_BY = 20_000
_FEWEST_ROWS_TO_JUDGE_BY = 20
_LEAK = 0.1
_FEWEST_UNITS, _MOST_ROWS_PER_UNIT = 10, 200
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|mrn)$)|[a-z]I[Dd]$")
_SENTINELS = (-9999, -999, -99, 999, 9999, 99999)
_ADVICE: dict[Doubt, str] = {
    "id": "looks like an id. List it under 'drop'.",
    "text": "looks like an id or free text, and is left out. List it under 'drop', or name it as 'split_by'.",
    "unit": "looks like an id that several rows share. Name it as 'split_by', so that they stay on one side.",
    "code": "looks like a code, but is read as an amount. List it under 'categorical'.",
    "date": "looks like a date, from which a model learns when a row was made. List it under 'drop'.",
    "constant": "has no two different values. List it under 'drop'.",
    "leak": "all but gives the label away. If it is only known after the outcome, list it under 'drop'.",
    "sentinel": "holds a value such as -999, far from its others. If that means unknown, list it under 'empty_values'.",
}


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    read_as: str
    empty_share: float | None = None
    values: str = ""
    """Their range or their first categories; of an unreadable column, the fault."""
    doubt: Doubt | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    columns: tuple[ColumnProfile, ...] = ()
    notes: tuple[str, ...] = ()
    habits: Habits = field(default_factory=Habits)
    aside: dict[str, tuple[np.ndarray, tuple[str, ...] | None]] = field(default_factory=dict)
    """The values and categories of columns that are read for `report_by` alone."""

    def warnings(self) -> list[str]:
        """One for each kind of doubt, however many columns share it."""
        warnings = list(self.notes)
        for doubt, advice in _ADVICE.items():
            if names := [repr(column.name) for column in self.columns if column.doubt == doubt]:
                warnings.append(f"{'column' if len(names) == 1 else 'each of the columns'} {listed(names)} {advice}")
        return warnings


def listed(texts: list[str], most: int = 8) -> str:
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def find_doubt(name: str, kind: str, values: np.ndarray, labels: np.ndarray, sample: np.ndarray) -> Doubt | None:
    """`values` and `labels` are [rows]; `sample` holds the positions of some rows, in random order."""
    if not np.fmin.reduce(values) < np.fmax.reduce(values):
        return "constant"
    seen = values[np.sort(sample)]
    seen = seen[~np.isnan(seen)]
    distinct, enough = np.unique(seen), len(seen) >= _FEWEST_ROWS_TO_JUDGE_BY
    whole = bool(len(seen)) and bool((distinct % 1 == 0).all())
    if kind == "dates" or (whole and _are_packed_dates(distinct)):
        return "date"
    if whole and _ID_NAME.search(name):
        n_ids = len(np.unique(values))
        if n_ids >= min(len(values), max(_FEWEST_UNITS, len(values) / _MOST_ROWS_PER_UNIT)):
            return "id" if n_ids == len(values) else "unit"
        if kind == "numbers":
            return "code"
    if whole and enough and len(distinct) == len(seen):
        counts_up = (np.diff(seen) > 0).all() or np.ptp(distinct) < 1.1 * len(values)
        if kind == "categories" or counts_up:
            return "id"
    if len(sample) >= _FEWEST_ROWS_TO_JUDGE_BY and _tells_label(values[sample], labels[sample]):
        return "leak"
    if len(distinct) > 2 and any(_is_sentinel(end, distinct) for end in distinct[[0, -1]]):
        return "sentinel"
    return None


def _are_packed_dates(distinct: np.ndarray) -> bool:
    """Like 20240131."""
    year, month, day = distinct // 10_000, distinct // 100 % 100, distinct % 100
    return bool(((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _tells_label(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether neighbours in the order of the values, with empty as one of them, nearly always share their class."""
    in_order = labels[values.argsort(kind="stable")]
    by_chance = 1 - ((np.bincount(labels) / len(labels)) ** 2).sum()
    return bool((in_order[1:] != in_order[:-1]).mean() < _LEAK * by_chance)


def _is_sentinel(value: float, distinct: np.ndarray) -> bool:
    others = distinct[distinct != value]
    return value in _SENTINELS and bool(np.abs(others - value).min() > np.ptp(others) / 2)
