import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afaray.cli.columns import print_columns
from afaray.cli.common import Out
from afaray.cli.display import print_table
from afaray.errors import printable
from afaray.sweep.plan.garbage import without_collection

if TYPE_CHECKING:
    from afaray.problem import Problem


@without_collection()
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
        predicts = problem.target.name if problem.target else f"{problem.n_classes} classes"
        counts = (*data.dataset.recipe.source.sizes(), predicts, problem.n_actions)
        rows.append([data.label, *map(str, counts), f"{problem.prices.total:g}", str(n_cells[data.label])])
    header = ["data set", "training rows", "test rows", "predicts", "actions", "price of all", "cells"]
    print_table(f"Methods: {', '.join(method.label for method in planned.methods)}", header, [rows])
    for data in planned.datasets:
        print_columns(data.label, data.dataset)
        if rules := list(_rules_in_words(data.dataset.problem)):
            print_table(f"Rules of {data.label}", ["key", "meaning"], [rules])
    n_stages, n_stored = len(folder_state.stages), len(folder_state.stored_stages)
    print("\n" + describe_work(planned, folder_state, folder_state.to_do, "do", folder))
    print(f"{n_stages} stages: {n_stored} done, {n_stages - n_stored} to do")
    if estimate := describe_work_left(folder_state, folder):
        print(estimate)
    sys.stdout.flush()
    for note in folder_state.notes():
        print(printable(note), file=sys.stderr if note.startswith("Warning") else sys.stdout)


def _rules_in_words(problem: "Problem") -> Iterator[tuple[str, str]]:
    """As they will be enforced, with all that one rule adds to another."""
    rules, named = problem.rules, problem.rules.by_name(problem.actions)
    positive = problem.positive_class
    if floor := rules.floor:
        yield "require", f"a {floor.score} of at least {floor.level:g} for {positive!r}"
    if band := rules.band:
        yield "stop_when", f"stop once the probability of {positive!r} leaves {band.below:g} to {band.above:g}"
    if rules.within is not None:
        yield "stop_when", f"stop once the 90 % interval lies within {rules.within:g} of the prediction"
    if rules.always:
        yield "always", f"{', '.join(named['always'])} first, at a cost of {problem.least_spend:g}"
    for test, needed in named.get("requires", {}).items():
        yield "requires", f"{test} only after {', '.join(needed)}"
    if rules.max_rounds:
        yield "max_rounds", f"decide after round {rules.max_rounds} at the latest"
    if rules.has_rounds:
        tests = {0: "no test", problem.n_actions: "every test"}.get(len(rules.delayed)) or ", ".join(named["delayed"])
        yield "delayed", f"results come when the round ends for {tests}"
