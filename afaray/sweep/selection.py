"""`--only`: running a part of a sweep."""

from collections.abc import Mapping
from typing import Any

from afaray.errors import InputError, unknown
from afaray.results.schema import COORDINATES
from afaray.sweep.cells import Cell


def parse_only(text: str) -> dict[str, list[str]]:
    """`method=dime,seed=0,seed=1`. Commas inside the brackets of a varied label do not split."""
    conditions: dict[str, list[str]] = {}
    depth, parts = 0, [""]
    for character in text:
        depth += {"[": 1, "]": -1}.get(character, 0)
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    for part in parts:
        key, equals, value = part.partition("=")
        if not equals:
            raise InputError(f"--only: {part!r} is not KEY=VALUE. Write, for example, --only method=dime,seed=0.")
        conditions.setdefault(key.strip(), []).append(value.strip())
    return conditions


def select(cells: list[Cell], only: Mapping[str, Any]) -> list[Cell]:
    """The cells that have, for each coordinate in `only`, its value or one of its list of values."""
    chosen = cells
    for key, given in only.items():
        if key not in COORDINATES:
            raise InputError(f"--only: {unknown('key', key, COORDINATES)}")
        wanted = {_text(value, key) for value in (given if isinstance(given, list | tuple | range) else [given])}
        present = dict.fromkeys(name for cell in cells for name in _names(cell, key))
        for value in sorted(wanted - set(present)):
            raise InputError(f"--only: {unknown(key, value, present)}")
        chosen = [cell for cell in chosen if wanted.intersection(_names(cell, key))]
    if not chosen:
        raise InputError("--only: no cell meets all of these conditions at once. Leave one out.")
    return chosen


def _names(cell: Cell, key: str) -> list[str]:
    return [_text(cell.coordinates[key], key), *([cell.method.name] if key == "method" else [])]


def _text(value: Any, key: str) -> str:
    """One spelling for 3, 3.0 and "3"."""
    if value is None:
        return "null"
    if COORDINATES[key] == "double":
        try:
            return f"{float(value):.12g}"
        except ValueError:
            pass
    return str(value)
