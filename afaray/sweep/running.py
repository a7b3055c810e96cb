"""Runs or resumes a sweep."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from afaray.errors import InputError
from afaray.results.lease import locked
from afaray.results.manifest import check_usable
from afaray.results.reading import Results
from afaray.results.store import Store
from afaray.sweep.board import Board
from afaray.sweep.cells import Cell
from afaray.sweep.fetching import fetch_missing
from afaray.sweep.folder import Standing, assess, prepare, results_folder
from afaray.sweep.planning import Plan, SpecSource, make_plan
from afaray.sweep.ray_session import ray_session
from afaray.sweep.selection import select
from afaray.sweep.timings import Timings, longest_first
from afaray.sweep.watcher import Watcher

QUICKSTART = Path(__file__).with_name("quickstart.yaml")

# Below these amounts of work a cell is over before its shards would have started.
_PLAYED_ROWS_WORTH_SHARDING = 50_000
_SEARCHED_PAIRS_WORTH_SHARDING = 100_000_000
_MOST_SHARDS_UNASKED = 16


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
    folder = results_folder(spec, out)
    fetch_missing(spec, quiet)
    plan = make_plan(spec)
    chosen = {cell.id for cell in select(plan, only or {})}
    check_usable(folder)
    with _signals_handled(signal.default_int_handler), locked(folder.absolute(), Watcher([], quiet).say) as lease:
        standing = assess(plan, folder.absolute())
        to_run = [cell for cell in standing.to_do if cell.id in chosen]
        to_repair = _fewest_with_all_stages([cell for cell in standing.to_repair if cell.id in chosen], standing)
        watcher = Watcher(to_run + to_repair, quiet)
        for note in standing.notes():
            watcher.say(note)
        store = prepare(plan, folder.absolute(), standing, to_run, lease.check)
        watcher.say(f"{len(plan.cells)} cells: {len(standing.moves.done)} done, {len(to_run)} to run in {folder}")
        if to_run or to_repair:
            cells = longest_first(to_run + to_repair, standing.stored_stages, Timings(standing.stages, store.folder))
            _execute(plan, cells, standing, store, watcher, cpus, address, fail_fast, [lease.release, exit_process])
        return Results(folder), watcher.n_failed


def _fewest_with_all_stages(cells: list[Cell], standing: Standing) -> list[Cell]:
    covered, chosen = set(standing.stored_stages), []
    for cell in cells:
        if missing := {stage.id for stage in cell.stages()} - covered:
            covered |= missing
            chosen.append(cell)
    return chosen


def _execute(
    plan: Plan,
    cells: list[Cell],
    standing: Standing,
    store: Store,
    watcher: Watcher,
    cpus: int | None,
    address: str | None,
    fail_fast: bool,
    after_sigterm: list[Callable[[], None]],
) -> None:
    datasets = {data.key: data.dataset for data in plan.datasets}
    sizes = cache(lambda key: datasets[key].recipe.source.sizes())
    with watcher.showing(), ray_session(cpus, address) as session:
        # These import Ray, which a run with nothing to do never needs.
        from afaray.sweep.capacity import Capacity
        from afaray.sweep.engine import Engine
        from afaray.sweep.nodes import Growth, inspect_cluster
        from afaray.sweep.supplies import Supplies
        from afaray.sweep.tune_loop import run_trials

        def shards_for(cell: Cell) -> int:
            if cell.method.sharding is None:
                return 1
            n_train, n_test = sizes(cell.view.data)
            if cell.method.sharding == "rollouts":
                worthwhile = n_test >= _PLAYED_ROWS_WORTH_SHARDING
            else:
                worthwhile = n_train * n_test >= _SEARCHED_PAIRS_WORTH_SHARDING
            idle_cpus = min(capacity.cpus // watcher.n_left, _MOST_SHARDS_UNASKED) if worthwhile else 1
            return plan.spec.shards or max(1, int(cell.resources.cpus), idle_cpus)

        capacity = Capacity(cells, Growth() if session.private else inspect_cluster(), cpus, watcher.say)
        with _deferred_signals() as received:
            engine = Engine(
                board=Board(cells, standing.stored_stages),
                store=store,
                supplies=Supplies(datasets, store.folder),
                capacity=capacity,
                watcher=watcher,
                session=session,
                finished={cell.id for cell in standing.to_repair},
                shards_for=shards_for,
                should_end=lambda: bool(received) or (fail_fast and watcher.n_failed > 0),
            )
            try:
                run_trials(engine, session.scratch, free_actors=not session.owned)
            finally:
                store.settle()
            if signal.SIGTERM in received:
                for step in (watcher.close, *after_sigterm):
                    step()
    if received:
        raise KeyboardInterrupt


@contextlib.contextmanager
def _deferred_signals() -> Iterator[set[int]]:
    """Only note signals, so that the sweep ends between events with all finished cells written."""
    received: set[int] = set()

    def note(number: int, frame: Any) -> None:
        # A second Ctrl-C is a person's. A second SIGTERM may come from the same scheduler, in the middle of a write.
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.add(number)

    with _signals_handled(note):
        yield received


@contextlib.contextmanager
def _signals_handled(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
