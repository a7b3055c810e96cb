"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from afaray.errors import printable

_WIDTH_OFF_TERMINAL = 120


def print_table(title: str, header: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> None:
    """Labels are the user's own text, so nothing is read as markup, and nothing is cut short."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OFF_TERMINAL
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for rows in sections:
        for row in rows:
            table.add_row(*map(printable, row))
        table.add_section()
    with console.capture() as drawn:
        console.print(f"\n{printable(title)}", style="bold")
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))
