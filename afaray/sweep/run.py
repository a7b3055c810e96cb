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
from afaray.signals import signals_handled
from afaray.sweep.engine.execute import execute
from afaray.sweep.engine.progress import ProgressDisplay
from afaray.sweep.plan.estimate import Timings, longest_first
from afaray.sweep.plan.fetch import fetch, needs_of_spec
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.plan.resume import assess, describe_work, prepare, results_folder
from afaray.sweep.plan.select import select
from afaray.sweep.spec.load import SpecSource, load_spec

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

    A failed cell raises nothing: see `Results.failures`. If this process has already started Ray, that Ray is used.

    Parameters
    ----------
    spec : path or dict
        A YAML file, or the same as a dict. Without one, the quickstart runs.
    out : path or str
        A folder, or a URI such as `s3://bucket/name`. By default `results/NAME` for `NAME.yaml`, and `results/sweep`
        for a dict.
    cpus : int
        The most CPUs to use.
    address : str
        A running Ray cluster, or "auto" on one of its nodes.
    only : dict or str
        The cells to run, by coordinate: `{"method": "dime", "seed": [0, 1]}`, or as text for `--only`.
    fail_fast : bool
        Whether to stop at the first cell that fails.
    quiet : bool
        Whether to hide the progress.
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
    with (
        signals_handled(signal.default_int_handler),
        locked(folder.absolute(), ProgressDisplay([], quiet).say) as lease,
    ):
        folder_state = assess(plan, folder.absolute())
        to_run, to_repair = folder_state.work_among(chosen)
        progress = ProgressDisplay(to_run + to_repair, quiet)
        for note in folder_state.notes():
            progress.say(note)
        store = prepare(plan, folder.absolute(), folder_state, to_run, lease.check)
        progress.say(describe_work(plan, folder_state, to_run, "run", folder))
        if to_run or to_repair:
            cells = longest_first(
                to_run + to_repair, folder_state.stored_stages, Timings(folder_state.stages, store.folder)
            )
            execute(plan, cells, folder_state, store, progress, cpus, address, fail_fast, [lease.release, exit_process])
        return Results(folder), progress.n_failed
