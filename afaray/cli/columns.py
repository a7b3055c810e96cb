"""Shows how a data set's columns were read, and how often each action can be bought."""

from typing import TYPE_CHECKING

from afaray.cli.display import print_table

if TYPE_CHECKING:
    from afaray.data.dataset import Dataset
    from afaray.data.profile import Profile

COLUMN_HEADINGS = ("column", "read as", "empty", "values")
_MOST_ROWS = 200


def print_columns(label: str, dataset: "Dataset") -> None:
    """Prints nothing for a built-in data set without empty cells."""
    problem, pattern, profile = dataset.problem, dataset.pattern, dataset.recipe.profile
    if profile.columns:
        encoding = f" (encoding: {profile.table_format.encoding_used})" if profile.table_format.encoding_used else ""
        print_table(f"Columns of {label}{encoding}", COLUMN_HEADINGS, [column_rows(profile)])
    if profile.columns or pattern.availability.min() < 1:
        actions = zip(problem.actions, problem.prices.full.tolist(), pattern.availability, strict=True)
        rows = [[action, f"{price:g}", percent(share)] for action, price, share in actions]
        print_table(f"Actions of {label}", ["action", "price", "availability"], [_shortened(rows)])
    if pattern.auroc is not None:
        interval = "" if pattern.low is None else f" (95 % interval from {pattern.low:.2f})"
        print(f"AUROC from the pattern of empty cells alone: {pattern.auroc:.2f}{interval}; chance is 0.50")


def column_rows(profile: "Profile") -> list[list[str]]:
    return _shortened(
        [
            [column.name, column.read_as, percent(column.empty_share) if column.empty_share else "", column.values]
            for column in profile.columns
        ]
    )


def percent(share: float) -> str:
    """Only all and none show as 100 % and 0 %."""
    return "<1 %" if 0 < share < 0.01 else ">99 %" if 0.99 < share < 1 else f"{100 * share:.0f} %"


def _shortened(rows: list[list[str]]) -> list[list[str]]:
    if len(rows) <= _MOST_ROWS:
        return rows
    return [*rows[:_MOST_ROWS], [f"and {len(rows) - _MOST_ROWS:,} more", *[""] * (len(rows[0]) - 1)]]
