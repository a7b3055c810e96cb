from pathlib import Path
from typing import Annotated

import typer

from afaray.cli.display import print_table
from afaray.cli.policy_file import PlugIn, PolicyFile, Unavailable, describe, open_policy, plain_warnings


def evaluate(
    file: PolicyFile,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Rows with the same columns, and their classes.")],
    target: Annotated[str | None, typer.Option(help="The column of classes, if it has another name there.")] = None,
    unavailable: Unavailable = None,
    plug_in: PlugIn = None,
) -> None:
    """Score an exported policy on a later or outside table."""
    from afaray.deploy.exported import ExportedPolicy

    with plain_warnings():
        contents = open_policy(file, plug_in)
        scores = ExportedPolicy(contents).evaluate(table, target=target, unavailable=unavailable or ())
    rows = [
        (str(name), _number(row["value"]), f"[{_number(row['low'])}, {_number(row['high'])}]", _number(row["sweep"]))
        for name, row in scores.iterrows()
    ]
    print(f"{describe(contents)}.")
    title = f"{table}: {scores['n_rows'].iloc[0]:,} rows"
    print_table(title, ["score", "this table", "95 % interval over rows", "the sweep's test rows"], [rows])


def _number(value: float) -> str:
    return f"{value:.3f}" if value == value else "-"
