"""A sweep from start to end: load the spec, fetch its data, plan, resume, execute, and return the results."""

import signal
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from afaray.errors import InputError
from afaray.results.lease import locked
from afaray.results.manifest import check_usable
from afaray.results.reading import Results
from afaray.sweep.execution import execute
from afaray.sweep.fetching import fetch, needs_of_spec
from afaray.sweep.folder import assess, prepare, results_folder
from afaray.sweep.loading import SpecSource, load_spec
from afaray.sweep.planning import make_plan
from afaray.sweep.selection import select
from afaray.sweep.signals import signals_handled
from afaray.sweep.timings import Timings, longest_first
from afaray.sweep.watcher import Watcher

QUICKSTART = Path(__file__).with_name("quickstart.yaml")


def run(
    spec: SpecSource | None = None,
    out: str | PathLike[str] | None = None,
    *,
    cpus: int | None = None,
    address: str | None = None,
    only: Mapping[str, Any] | str | None = None,
    fail_fast: bool = False,
    quiet: bool = False,
) -> Results:
    """Run the cells of `spec` that `out` does not hold yet, and return all of its results.

    `spec` is the path of a YAML file or the same as a dict; without one, the quickstart runs. `out` is a folder, or a
    URI such as `s3://bucket/name`. `only` picks cells by coordinate:
    `{"method": "dime", "seed": [0, 1]}`. A failed cell raises nothing: see `Results.failures`.
    """
    return run_sweep(spec, out, cpus, address, only, fail_fast, quiet)[0]


def run_sweep(
    spec: SpecSource | None,
    out: str | PathLike[str] | None,
    cpus: int | None,
    address: str | None,
    only: Mapping[str, Any] | str | None,
    fail_fast: bool,
    quiet: bool,
    exit_process: Callable[[], None] = lambda: None,
) -> tuple[Results, int]:
    """The results, and how many cells failed in this run.

    `exit_process` is called after SIGTERM, once all is written. A scheduler sends that to Ray's own processes too, and
    a driver that then takes leave of Ray is ended by it, with the wrong status.
    """
    if cpus is not None and (type(cpus) is not int or cpus < 1):
        raise InputError(f"cpus must be a whole number from 1 up, not {cpus!r}.")
    spec = QUICKSTART if spec is None else spec
    loaded, folder = load_spec(spec), results_folder(spec, out)
    fetch(needs_of_spec(loaded), quiet)
    plan = make_plan(loaded)
    chosen = {cell.id for cell in select(plan, only or {})}
    check_usable(folder)
    with signals_handled(signal.default_int_handler), locked(folder.absolute(), Watcher([], quiet).say) as lease:
        standing = assess(plan, folder.absolute())
        to_run, to_repair = standing.work_among(chosen)
        watcher = Watcher(to_run + to_repair, quiet)
        for note in standing.notes():
            watcher.say(note)
        store = prepare(plan, folder.absolute(), standing, to_run, lease.check)
        watcher.say(f"{len(plan.cells)} cells: {len(standing.moves.done)} done, {len(to_run)} to run in {folder}")
        if to_run or to_repair:
            cells = longest_first(to_run + to_repair, standing.stored_stages, Timings(standing.stages, store.folder))
            execute(plan, cells, standing, store, watcher, cpus, address, fail_fast, [lease.release, exit_process])
        return Results(folder), watcher.n_failed
