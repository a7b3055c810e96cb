import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from afaray.cli.columns import print_columns
from afaray.cli.common import Out
from afaray.cli.display import print_table
from afaray.errors import printable


def plan(spec: Annotated[Path, typer.Argument(help="A YAML spec.")], out: Out = None) -> None:
    """Check a spec and its data, and count the work. Starts no Ray and writes nothing."""
    from afaray.sweep.plan.estimate import describe_work_left
    from afaray.sweep.plan.grid import make_plan
    from afaray.sweep.plan.resume import assess, describe_work, results_folder

    planned, folder = make_plan(spec), results_folder(spec, out)
    folder_state = assess(planned, folder)
    n_cells = Counter(cell.coordinates["dataset"] for cell in planned.cells if not cell.is_reference)
    rows = []
    for data in planned.datasets:
        problem = data.dataset.problem
        counts = (*data.dataset.recipe.source.sizes(), problem.n_classes, problem.n_actions)
        rows.append([data.label, *map(str, counts), f"{problem.prices.total:g}", str(n_cells[data.label])])
    header = ["data set", "training rows", "test rows", "classes", "actions", "price of all", "cells"]
    print_table(f"Methods: {', '.join(method.label for method in planned.methods)}", header, [rows])
    for data in planned.datasets:
        print_columns(data.label, data.dataset)
    n_stages, n_stored = len(folder_state.stages), len(folder_state.stored_stages)
    print("\n" + describe_work(planned, folder_state, folder_state.to_do, "do", folder))
    print(f"{n_stages} stages: {n_stored} done, {n_stages - n_stored} to do")
    if estimate := describe_work_left(folder_state, folder):
        print(estimate)
    sys.stdout.flush()
    for note in folder_state.notes():
        print(printable(note), file=sys.stderr if note.startswith("Warning") else sys.stdout)
