"""Runs or resumes a sweep."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from afaray.errors import InputError
from afaray.results.lease import locked
from afaray.results.location import locate
from afaray.results.manifest import check_usable
from afaray.results.reading import Results
from afaray.results.store import Store
from afaray.sweep.board import Board
from afaray.sweep.cells import Cell
from afaray.sweep.fetching import fetch_missing
from afaray.sweep.folder import assess, prepare
from afaray.sweep.planning import Plan, SpecSource, make_plan
from afaray.sweep.ray_session import ray_session
from afaray.sweep.selection import select
from afaray.sweep.watcher import Watcher

QUICKSTART = Path(__file__).with_name("quickstart.yaml")

# Below these amounts of work a cell is over before its shards would have started.
_PLAYED_ROWS_WORTH_SHARDING = 50_000
_SEARCHED_PAIRS_WORTH_SHARDING = 100_000_000
_SLOWEST_FIRST = ("rl", "planning", "myopic")


def default_folder(spec: SpecSource) -> Path:
    return Path("results", "sweep" if isinstance(spec, Mapping) else Path(spec).stem)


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

    `spec` is the path of a YAML file or the same as a dict; without one, the quickstart runs. `only` picks cells by
    coordinate: `{"method": "dime", "seed": [0, 1]}`. A failed cell raises nothing: see `Results.failures`.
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
) -> tuple[Results, int]:
    """The results, and how many cells failed in this run."""
    if cpus is not None and (type(cpus) is not int or cpus < 1):
        raise InputError(f"cpus must be a whole number from 1 up, not {cpus!r}.")
    spec = QUICKSTART if spec is None else spec
    folder = default_folder(spec) if out is None else locate(out)
    fetch_missing(spec, quiet)
    plan = make_plan(spec)
    chosen = {cell.id for cell in select(plan, only or {})}
    check_usable(folder)
    with locked(folder.absolute(), Watcher([], quiet).say) as lease:
        standing = assess(plan, folder.absolute())
        to_run = [cell for cell in standing.to_do if cell.id in chosen]
        watcher = Watcher(to_run, quiet)
        for note in standing.notes():
            watcher.say(note)
        store = prepare(plan, folder.absolute(), standing, to_run, lease.check)
        watcher.say(f"{len(plan.cells)} cells: {len(standing.moves.done)} done, {len(to_run)} to run in {folder}")
        if to_run:
            _execute(plan, Board(_in_order(to_run), standing.stored_stages), store, watcher, cpus, address, fail_fast)
        store.settle()
        return Results(folder), watcher.n_failed


class _EndEarly(Exception):
    """Tune winds its actors down when this passes through it, which takes seconds."""


class _EndAtOnce(BaseException):
    """Tune lets this through untouched; the actors then end with the connection."""


def _execute(
    plan: Plan, board: Board, store: Store, watcher: Watcher, cpus: int | None, address: str | None, fail_fast: bool
) -> None:
    datasets = {data.key: data.dataset for data in plan.datasets}
    with watcher.showing(), ray_session(cpus, address) as session, _deferred_signals() as interrupted:
        from afaray.sweep.engine import Engine  # imports Tune, which a run with nothing to do never needs

        def checkpoint() -> None:
            if interrupted.is_set() or (fail_fast and watcher.n_failed):
                raise _EndAtOnce if session.owned else _EndEarly

        def shards_for(cell: Cell) -> int:
            if cell.method.sharding is None:
                return 1
            n_train, n_test = datasets[cell.view.data].recipe.source.sizes()
            if cell.method.sharding == "rollouts":
                worthwhile = n_test >= _PLAYED_ROWS_WORTH_SHARDING
            else:
                worthwhile = n_train * n_test >= _SEARCHED_PAIRS_WORTH_SHARDING
            return plan.spec.shards or (max(1, session.slots // watcher.n_left) if worthwhile else 1)

        watcher.slots = session.slots
        with contextlib.suppress(_EndEarly, _EndAtOnce):
            Engine(board, store, watcher, shards_for, checkpoint, session.scratch).run(datasets, session.slots)
    if interrupted.is_set():
        raise KeyboardInterrupt


def _in_order(cells: list[Cell]) -> list[Cell]:
    """One seed after another, so that a partial sweep compares all methods; within it, the slow ones first."""
    rank = {family: place for place, family in enumerate(_SLOWEST_FIRST)}
    return sorted(cells, key=lambda cell: (cell.view.seed, cell.view.data, rank.get(cell.method.family, len(rank))))


@contextlib.contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the sweep ends between events with all finished cells written."""
    interrupted = threading.Event()

    def note(number: int, frame: Any) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
