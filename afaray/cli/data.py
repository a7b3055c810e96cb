from pathlib import Path
from typing import Annotated

import typer

from afaray.errors import InputError


def data(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Built-in data sets.")] = None,
    spec: Annotated[Path | None, typer.Option("--spec", metavar="SPEC", help="Fetch all that this spec needs.")] = None,
) -> None:
    """Download built-in data sets and weights to $AFARAY_DATA, and check those that are there."""
    if not names and spec is None:
        raise InputError(
            "name a data set, as in 'afaray data mnist', or give --spec SPEC. 'afaray list' has the names."
        )
    from afaray.sweep.plan.fetch import fetch, needs_of_names, needs_of_spec
    from afaray.sweep.spec.load import load_spec

    needs = needs_of_names(names or ()) + (needs_of_spec(load_spec(spec)) if spec else [])
    fetch(needs, check_present=True)
    folders = {built_in.stored.name: built_in.stored.folder for built_in, _ in needs if built_in.stored}
    print("\n".join(f"{name}: ready in {folder}" for name, folder in folders.items()) or "Nothing needs downloading.")
