"""Tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_WIDTH_OFF_TERMINAL = 120


def print_table(title: str, header: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> None:
    """Labels are the user's own text, so nothing is read as markup, and nothing is cut short."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OFF_TERMINAL
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for rows in sections:
        for row in rows:
            table.add_row(*row)
        table.add_section()
    with console.capture() as drawn:
        console.print(f"\n{title}", style="bold")
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def present(value: Any) -> bool:
    """False for null, which pandas may spell None or NaN."""
    return value is not None and value == value


def describe_spend(cell: Mapping[str, Any]) -> str:
    if present(cell["target_cost"]):
        return f"target {cell['target_cost']:g}"

    def words(budget: Any, alpha: Any) -> str:
        return ", ".join([f"{budget:g}"] * present(budget) + [f"alpha {alpha:g}"] * present(alpha)) or "no budget"

    nan = float("nan")
    values = [cell[key] if present(cell[key]) else nan for key in ("budget", "alpha", "train_budget", "train_alpha")]
    evaluated, trained = words(*values[:2]), words(*values[2:])
    return evaluated if trained == evaluated else f"{evaluated} (trained: {trained})"


def describe_data(cell: Mapping[str, Any]) -> str:
    if not cell["missing_rate"]:
        return cell["dataset"]
    unit = " per column" if cell["missing_unit"] == "column" else ""
    return f"{cell['dataset']}, {cell['mechanism']} {cell['missing_rate']:g}{unit} at {cell['missing_at']}"
