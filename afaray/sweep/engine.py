"""Runs cells as Tune trials and streams their results into the store."""

import contextlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from afaray.data.dataset import Dataset
from afaray.errors import InputError
from afaray.results.files import from_rows
from afaray.results.inventory import stage_path
from afaray.results.store import Store
from afaray.sweep.board import Board, Failure
from afaray.sweep.cells import Cell
from afaray.sweep.trial import EVALUATION, CellTrial, Envelope, Job, Report, tail
from afaray.sweep.watcher import Watcher

_DIED = "The worker process died: it exited, crashed or ran out of memory."


class Engine:
    """`checkpoint` is called between events, where it is safe to raise and so end the sweep."""

    def __init__(
        self,
        board: Board,
        store: Store,
        watcher: Watcher,
        shards_for: Callable[[Cell], int],
        checkpoint: Callable[[], None],
        scratch: Path,
    ) -> None:
        self._board, self._store, self._watcher = board, store, watcher
        self._shards_for, self._checkpoint = shards_for, checkpoint
        self._scratch = scratch
        self._fault: InputError | None = None
        self._running: dict[str, tuple[Job, Envelope]] = {}

    def run(self, datasets: Mapping[str, Dataset], slots: int) -> None:
        references = {key: ray.put(dataset) for key, dataset in datasets.items()}
        logger = logging.getLogger("ray")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            tune.run(
                tune.with_parameters(CellTrial, datasets=references),
                name="sweep",
                search_alg=_Offers(self),
                scheduler=_NewestFirst(),
                callbacks=[_Events(self)],
                num_samples=-1,
                max_concurrent_trials=slots,
                resources_per_trial={"cpu": 1},
                reuse_actors=True,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                storage_path=str(self._scratch / "tune"),
                raise_on_failed_trial=False,
                verbose=0,
            )
        finally:
            logger.setLevel(level)
            self._store.flush()

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        offer = self._board.offer()
        for cell, failure in self._board.take_doomed():
            self._record_failure(cell, failure)
        if offer is None:
            return Searcher.FINISHED if self._board.exhausted else None
        cell, to_train = offer
        stored = {stage.id for stage in cell.stages()} - {stage.id for stage in to_train}
        blobs = {stage_id: stage_path(self._store.folder, stage_id).read_bytes() for stage_id in stored}
        job = Job(cell, to_train, blobs, self._shards_for(cell), self._scratch / f"{trial_id}.output")
        self._running[trial_id] = job, Envelope(job)
        self._watcher.cell_started(cell)
        return {"job": self._running[trial_id][1]}

    def receive(self, trial_id: str, report: Report) -> None:
        if report.stage_id and report.blob is not None:
            try:
                self._store.add_stage(report.stage_id, report.blob)
            except InputError as error:
                self._fault = error  # raised here, Tune would wrap it in an error of its own
                return
            self._board.stage_stored(report.stage_id)
            self._running[trial_id][0].to_train.pop(0)
            return
        cell = self._finish(trial_id).cell
        if report.failure:
            self._board.cell_failed(cell, (report.stage_id, report.failure) if report.stage_id else None)
            self._record_failure(cell, report.failure)
        elif report.tables:
            self._store.add({name: pa.ipc.open_stream(rows).read_all() for name, rows in report.tables.items()})
            self._watcher.cell_done(cell)

    def lose(self, trial_id: str, details: str) -> None:
        if trial_id not in self._running:
            return
        job, output = self._running[trial_id][0], ""
        with contextlib.suppress(OSError), job.output.open("rb") as file:
            output = tail(file)
        self._finish(trial_id)
        self._board.cell_failed(job.cell)
        self._record_failure(
            job.cell, Failure(job.to_train[0].name if job.to_train else EVALUATION, _DIED, details, output)
        )

    def tick(self) -> None:
        if self._fault:
            raise self._fault
        self._store.flush_if_due()
        self._checkpoint()

    def _finish(self, trial_id: str) -> Job:
        job = self._running.pop(trial_id)[1].open()
        job.output.unlink(missing_ok=True)
        return job

    def _record_failure(self, cell: Cell, failure: Failure) -> None:
        self._store.add({"failures": from_rows("failures", [cell.coordinates | asdict(failure)])})
        self._watcher.cell_failed(cell, failure)


class _Offers(Searcher):
    """The results folder is the sweep's only state, so there is nothing for Tune to save."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self._engine = engine

    def suggest(self, trial_id: str) -> Any:
        return self._engine.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _NewestFirst(FIFOScheduler):
    """Gives a freed actor to the newest trial.

    By default it goes to the oldest, whose own actor is still starting, and that start is cancelled. With short trials
    a second actor then never comes up.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pending: list[Trial] = []

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._pending.append(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        self._pending = [trial for trial in self._pending if trial.status == Trial.PENDING]
        return self._pending[-1] if self._pending else None


class _Events(tune.Callback):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def on_trial_result(self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any) -> None:
        self._engine.receive(trial.trial_id, result.pop("report").open())

    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._engine.lose(trial.trial_id, str(trial.get_error() or ""))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        self._engine.tick()
