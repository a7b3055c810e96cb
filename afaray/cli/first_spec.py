"""The spec that `afaray init` prints. It runs as it is, and says what it guessed."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from afaray.cli.columns import COLUMN_HEADINGS, column_rows
from afaray.data.dataset import Dataset, Recipe
from afaray.data.options import Options, TableKeys
from afaray.data.price_list import read_prices
from afaray.data.profile import listed
from afaray.data.source import Table
from afaray.data.table import read_table
from afaray.errors import InputError

_REASONS = {
    "id": "looks like an id",
    "text": "looks like an id or free text",
    "unit": "looks like an id",
    "date": "looks like a date",
    "constant": "is constant",
}
_COMMENTS_AT = 40


def first_spec(path: Path, keys: TableKeys, price_list: Path | None) -> tuple[str, list[str]]:
    """The spec, and its warnings."""
    recipe = read_table(path.expanduser(), keys, forgiving=True)
    table, columns = recipe.source, recipe.profile.columns
    assert isinstance(table, Table)
    names = [column.name for column in columns]
    prices = None if price_list is None else _prices(price_list, names, keys)
    drop = _to_drop(recipe, prices)
    split_by = next((column.name for column in columns if column.doubt == "unit" and column.name in drop), None)
    if split_by and _can_split_by(path, keys, split_by, list(drop)):
        del drop[split_by]
    else:
        split_by = None
    features = [name for name in table.header.columns if name not in drop and name != split_by]
    known = [name for name in features if prices and prices.get(name) == 0]
    if len(features) == len(known):
        faults = [column.values for column in columns if column.doubt == "unreadable"]
        reasons = listed([f"{name!r} {reason}" for name, reason in drop.items()])
        raise InputError(faults[0] if faults else f"{path} has no column to buy{f': {reasons}' if drop else ''}.")

    given = keys.model_dump(exclude_defaults=True)
    lines = [_line(f"  - path: {_text(path.as_posix())}", "from the folder of this spec")]
    lines += [f"    {key}: {_list(value) if isinstance(value, list) else _text(value)}" for key, value in given.items()]
    lines += _class_lines(table)
    leaks = [column.name for column in columns if column.doubt == "leak" and column.name in features]
    if drop or leaks:
        lines.append("    drop:" if drop else "    # drop:")
        lines += [_line(f"      - {_text(name)}", reason) for name, reason in drop.items()]
        lines += [_line(f"    #   - {_text(name)}", "may leak the label") for name in leaks]
    example = _text(features[0])
    lines += [
        _key("split_by", split_by and _text(split_by), "patient_id", "rows that share it stay on one side"),
        _key("known", known and _list(known), f"[{example}]", "free, and seen before the first action"),
        _key("groups", None, f"{{panel: {_list(features[:2])}}}", "columns that are bought together"),
        _key(
            "costs",
            price_list and _text(price_list.as_posix()),
            f"{{{example}: 12.5}}",
            "prices, or a price list's file",
        ),
        _key("default_cost", None, "1", "for what has no price; without 'costs' all cost 1"),
        _key("report_by", None, f"[{example}]", "subgroups in the report"),
        _key("empty", "block", "", "an empty cell cannot be bought; or 'impute'"),
        _line("methods: [random, permutation, dime]", "'afaray list' shows the others"),
        _line('# budgets: ["10%", "25%", "50%", all]', "of the price of everything; these are the default"),
        "seeds: 5",
    ]
    return "\n".join([*_reading(path, recipe), "datasets:", *lines]), _warnings(recipe, drop, split_by, known)


def _prices(path: Path, columns: list[str], keys: TableKeys) -> dict[str, float]:
    try:
        return read_prices(path.expanduser(), columns, columns, keys.decimal)
    except InputError as error:
        if "unknown column" not in str(error):
            raise
        raise InputError(
            f"{error} To price a group, leave out --costs and add 'groups' and 'costs' to the spec."
        ) from None


def _warnings(recipe: Recipe, drop: dict[str, str], split_by: str | None, known: list[str]) -> list[str]:
    """What the spec has done about its doubts, and the doubts that remain."""
    profile, unsold = recipe.profile, [*drop, *filter(None, [split_by])]
    warnings = [f"{column.values} The spec drops it." for column in profile.columns if column.doubt == "unreadable"]
    for reason in dict.fromkeys(reason for reason in drop.values() if not reason.startswith("cannot")):
        names = [repr(name) for name in drop if drop[name] == reason]
        warnings.append(f"the spec drops what {reason}: {listed(names)}.")
    if split_by:
        warnings.append(f"{split_by!r} looks like an id that several rows share, so the spec splits by it.")
    rest = replace(profile, columns=tuple(column for column in profile.columns if column.name not in unsold))
    return warnings + Dataset(replace(recipe, profile=rest), Options(drop=unsold, known=known)).warnings()


def _to_drop(recipe: Recipe, prices: dict[str, float] | None) -> dict[str, str]:
    """Columns, with the reason for each. Whoever priced a column wants it, however it looks."""
    drop = {}
    for column in recipe.profile.columns:
        if column.name == recipe.profile.habits.target:
            continue
        if column.name not in recipe.source.header.columns:
            drop[column.name] = _REASONS.get(column.doubt or "", "cannot be read: see above")
        elif column.name not in (prices or {}):
            if column.doubt in _REASONS:
                drop[column.name] = _REASONS[column.doubt]
            elif prices is not None:
                drop[column.name] = "has no price (what is free goes under 'known')"
    return drop


def _can_split_by(path: Path, keys: TableKeys, column: str, drop: list[str]) -> bool:
    """Not if a row lacks its unit, or a class lies in too few."""
    try:
        read_table(path.expanduser(), keys.model_copy(update={"split_by": column}), Options(drop=drop))
    except InputError:
        return False
    return True


def _reading(path: Path, recipe: Recipe) -> list[str]:
    rows = [list(COLUMN_HEADINGS), *column_rows(recipe.profile)]
    widths = [max(len(row[place]) for row in rows) for place in range(3)] + [0]
    table = ["  ".join(map(str.ljust, row, widths)) for row in rows]
    return [_comment(text) for text in [f"How {path.name} was read:", "", *table]] + [""]


def _class_lines(table: Table) -> list[str]:
    classes = table.header.classes
    if len(classes) > 2:
        return [_key("error_costs", None, "[[0, 1, ...], ...]", "a row for each true class, in the order above")]
    counts = np.bincount(table.labels)
    return [
        _key("positive", _text(classes[int(counts[1] <= counts[0])]), "", "the class to detect; guessed: the rarer"),
        _key("error_costs", None, "{false_negative: 10, false_positive: 1}", "if errors are unequal"),
    ]


def _key(key: str, value: object, example: str, remark: str) -> str:
    return _line(f"    {key}: {value}" if value else f"    # {key}: {example}", remark)


def _line(text: str, remark: str) -> str:
    return f"{text:<{_COMMENTS_AT}}  # {remark}"


def _comment(text: str) -> str:
    return "# " * bool(text) + "".join(letter if letter.isprintable() else " " for letter in text).rstrip() or "#"


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_text, texts))}]"


def _text(text: str) -> str:
    """As YAML, which must not take it for a number, a truth or nothing."""
    if re.fullmatch(r"[^\W\d_][\w./-]*( [\w./-]+)*", text) and text.lower() not in ("true", "false", "null"):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
