"""`--only`: running a part of a sweep."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from afaray.data.validation import checked_amount, resolve_amount
from afaray.errors import InputError, unknown
from afaray.results.schema import COORDINATES
from afaray.sweep.plan.cells import Cell
from afaray.sweep.plan.datasets import PlannedData
from afaray.sweep.plan.grid import Plan


def _parse(text: str) -> dict[str, list[str]]:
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


def select(plan: Plan, only: Mapping[str, Any] | str) -> list[Cell]:
    """The cells that have, for each coordinate in `only`, its value or one of its values."""
    chosen = plan.cells
    for key, given in (_parse(only) if isinstance(only, str) else only).items():
        if key not in COORDINATES:
            raise InputError(f"--only: {unknown('key', key, COORDINATES)}")
        matching: set[Cell] = set()
        for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            wanted = {data.label: _text(_amount(value, key, data), key) for data in plan.datasets}
            found = {cell for cell in plan.cells if wanted[cell.coordinates["dataset"]] in _names(cell, key)}
            if not found:
                present = dict.fromkeys(name for cell in plan.cells for name in _names(cell, key))
                raise InputError(f"--only: {unknown(key, value, present)}")
            matching |= found
        chosen = [cell for cell in chosen if cell in matching]
    if not chosen:
        raise InputError("--only: no cell meets all of these conditions at once. Leave one out.")
    return chosen


def _amount(value: Any, key: str, data: PlannedData) -> Any:
    """`all` and shares in cost units, as in a spec."""
    if key in ("budget", "train_budget", "target_cost") and isinstance(value, str):
        with contextlib.suppress(InputError):
            return resolve_amount(checked_amount(value), data.dataset.problem.prices.total)
    return value


def _names(cell: Cell, key: str) -> list[str]:
    return [_text(cell.coordinates[key], key), *([cell.method.name] if key == "method" else [])]


def _text(value: Any, key: str) -> str:
    """One spelling for 3, 3.0 and "3"."""
    if value is None:
        return "null"
    if COORDINATES[key] == "double":
        with contextlib.suppress(ValueError, TypeError):
            return f"{float(value):.12g}"
    return str(value)
