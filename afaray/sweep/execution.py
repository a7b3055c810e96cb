"""Starts Ray, and runs cells on it as Tune trials until they are done or the sweep is ended."""

import signal
from collections.abc import Callable
from functools import cache

from afaray.results.store import Store
from afaray.sweep.board import Board
from afaray.sweep.cells import Cell
from afaray.sweep.folder import Standing
from afaray.sweep.planning import Plan
from afaray.sweep.ray_session import ray_session
from afaray.sweep.signals import deferred_signals
from afaray.sweep.watcher import Watcher

# Below these amounts of work a cell is over before its shards would have started.
_PLAYED_ROWS_WORTH_SHARDING = 50_000
_SEARCHED_PAIRS_WORTH_SHARDING = 100_000_000
_MOST_SHARDS_UNASKED = 16


def execute(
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
        with deferred_signals() as received:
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
