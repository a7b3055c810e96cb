"""The columns of a user's table that must not be sold: ids, units such as patients, and copies of the label."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from afaray.data.options import Options, expand_groups
from afaray.data.profile import Profile, columns_named
from afaray.data.source import Table
from afaray.errors import InputError

ATable = TypeVar("ATable", bound=Table)


@dataclass(frozen=True)
class Leaks:
    ids: list[str]
    """Ids and free text. They are left out."""
    units: list[str]
    """The best one to split by comes first."""
    copies: list[str]

    def refuse(self) -> None:
        if self.units:
            raise InputError(
                f"column {self.units[0]!r} looks like a unit, such as a patient, that has several rows. Split by row, "
                "a model would be scored on units that it has seen. Name it as 'split_by'. If it is no unit, list it "
                "under 'drop', or under 'trust' to keep it."
            )
        if self.copies:
            raise InputError(
                f"{columns_named(self.copies)} is the class under other names, so a policy would buy the answer. List "
                "it under 'drop', or under 'trust' if it is a real test whose result is known before the class is."
            )


def find_leaks(table: Table, profile: Profile, options: Options) -> Leaks:
    cleared = set(expand_groups([*options.trust, *options.drop], options.groups))
    doubts = {column.name: column.doubt for column in profile.columns if column.name not in cleared}
    ids = [name for name in table.header.columns if doubts.get(name) in ("id", "text")]
    named = [name for name, doubt in doubts.items() if doubt == "unit"]
    units = _units(table, profile, [name for name in doubts if name not in cleared], named)
    if table.units is not None or table.parts is not None:
        # The split is settled, and an id that does not leak across it is only an id.
        ids += [name for name in named if name not in units and name in table.header.columns]
    else:
        units = units or named
    return Leaks(ids, units, [name for name, doubt in doubts.items() if doubt == "copy" and name not in units])


def _units(table: Table, profile: Profile, names: list[str], named: list[str]) -> list[str]:
    return []


def without(table: ATable, columns: list[str]) -> ATable:
    """`table` less these columns, which prices and groups may still name."""
    header = table.header
    kept = [place for place, name in enumerate(header.columns) if name not in columns]
    header = replace(
        header,
        columns=tuple(header.columns[place] for place in kept),
        categories=tuple(header.categories[place] for place in kept),
        left_out=(*header.left_out, *columns),
    )
    return replace(table, header=header, values=np.ascontiguousarray(table.values[:, kept])) if columns else table
