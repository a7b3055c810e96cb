from pathlib import Path
from typing import Annotated

import typer

from afaray.cli.display import print_table
from afaray.cli.policy_file import (
    PlugIn,
    PolicyFile,
    Unavailable,
    describe,
    number,
    open_policy,
    plain_warnings,
    print_positive_class,
    with_interval,
)


def evaluate(
    file: PolicyFile,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Rows with the same columns, and their classes.")],
    target: Annotated[str | None, typer.Option(help="The column of classes, if it has another name there.")] = None,
    split_by: Annotated[
        str | None, typer.Option(help="The column of units, such as patients, to resample. Default: the sweep's.")
    ] = None,
    unavailable: Unavailable = None,
    plug_in: PlugIn = None,
) -> None:
    """Score an exported policy on a later or outside table."""
    from afaray.deploy.exported import ExportedPolicy

    with plain_warnings():
        contents = open_policy(file, plug_in)
        scores = ExportedPolicy(contents).evaluate(
            table, target=target, split_by=split_by, unavailable=unavailable or ()
        )
    rows = [(row.Index, with_interval(row.value, row.low, row.high), number(row.sweep)) for row in scores.itertuples()]
    print(f"{describe(contents)}.")
    n_rows, n_units = scores["n_rows"].iloc[0], scores["n_units"].iloc[0]
    resampled = "rows" if n_units == n_rows else f"{n_units:,} units"
    header = ["score", f"this table [95 % interval over {resampled}]", "the sweep's test rows"]
    print_table(f"{table}: {n_rows:,} rows", header, [rows])
    print_positive_class(contents)
