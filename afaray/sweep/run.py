"""A sweep from start to end: load the spec, fetch its data, plan, resume, execute, and return the results."""

import signal
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from afaray.errors import InputError, printable
from afaray.results.lease import locked
from afaray.results.location import Location
from afaray.results.manifest import check_usable
from afaray.results.reading import Results
from afaray.signals import signals_handled
from afaray.sweep.engine.execute import execute
from afaray.sweep.engine.progress import ProgressDisplay
from afaray.sweep.plan.estimate import Timings, first_seeds, in_running_order
from afaray.sweep.plan.fetch import fetch, needs_of_spec
from afaray.sweep.plan.grid import Plan, make_plan
from afaray.sweep.plan.resume import assess, describe_work, prepare, results_folder
from afaray.sweep.plan.select import select
from afaray.sweep.spec.load import SpecSource, load_spec

QUICKSTART = Path(__file__).with_name("quickstart.yaml")


@dataclass(frozen=True)
class Options:
    """How to run a plan. None of it changes a result."""

    cpus: int | None = None
    address: str | None = None
    fail_fast: bool = False
    quiet: bool = False
    exit_process: Callable[[], None] = lambda: None
    """Called after SIGTERM, once all is written. A scheduler sends that to Ray's own processes too, and a driver that
    then takes leave of Ray is ended by it, with the wrong status."""
    first_summary: Callable[[Results], str] | None = None
    """What to show once one seed of everything has ended."""

    def __post_init__(self) -> None:
        if self.cpus is not None and (type(self.cpus) is not int or self.cpus < 1):
            raise InputError(f"cpus must be a whole number from 1 up, not {self.cpus!r}.")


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
    return run_sweep(spec, out, only, Options(cpus, address, fail_fast, quiet))[0]


def run_sweep(
    spec: SpecSource | None, out: str | PathLike[str] | None, only: Mapping[str, Any] | str | None, options: Options
) -> tuple[Results, int]:
    """The results, and how many cells failed in this run."""
    spec = QUICKSTART if spec is None else spec
    loaded, folder = load_spec(spec), results_folder(spec, out)
    fetch(needs_of_spec(loaded), options.quiet)
    plan = make_plan(loaded)
    return run_plan(plan, folder, {cell.id for cell in select(plan, only or {})}, options)


def run_plan(
    plan: Plan, folder: Location, chosen: Collection[str], options: Options, never_reused: Collection[str] = ()
) -> tuple[Results, int]:
    """As `run_sweep`, for the cells with the `chosen` ids. Those that are `never_reused` come from no other folder."""
    check_usable(folder)
    with (
        signals_handled(signal.default_int_handler),
        locked(folder.absolute(), ProgressDisplay([], options.quiet).say) as lease,
    ):
        folder_state = assess(plan, folder.absolute(), never_reused)
        to_run, to_repair = folder_state.work_among(chosen)
        progress = ProgressDisplay(to_run + to_repair, options.quiet)
        for note in folder_state.notes():
            progress.say(printable(note))
        store = prepare(plan, folder.absolute(), folder_state, to_run, lease.check)
        progress.say(describe_work(plan, folder_state, to_run, "run", folder))

        def show_first_summary() -> None:
            if options.first_summary and progress.n_done:
                # Some cells of later seeds have ended too, and would be compared with nothing.
                results, later = Results(folder), {cell.id for cell in to_run} - first_seeds(to_run)
                ended = set(results.with_references().cells["cell_id"])
                progress.say(printable(options.first_summary(results.only(ended - later))))

        if to_run or to_repair:
            timings = Timings(folder_state.stages, store.folder)
            cells = in_running_order(to_run + to_repair, folder_state.stored_stages, timings)
            hooks = [lease.release, options.exit_process], show_first_summary
            execute(
                plan, cells, folder_state, store, progress, options.cpus, options.address, options.fail_fast, *hooks
            )
        return Results(folder), progress.n_failed
