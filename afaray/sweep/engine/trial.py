"""The Tune trial. Each of its steps trains one stage and hands it to the driver; the last one evaluates the cell."""

import io
import os
import pickle
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import ray
from ray import tune
from threadpoolctl import threadpool_limits

from afaray.methods.memo import Memo
from afaray.methods.registry import built_in_methods
from afaray.methods.stages import Stage
from afaray.plugins import describe_error
from afaray.shards import Shards
from afaray.shards.pool import ActorPool, ShardLost
from afaray.sweep.engine.queue import Failure
from afaray.sweep.plan.cells import Cell
from afaray.sweep.stages.worker import Worker
from afaray.versions import describe_mismatch

EVALUATION = "evaluation"
_OUTPUT_BYTES_KEPT, _LOG_BYTES_KEPT = 20_000, 200_000


@dataclass(eq=False)
class Job:
    cell: Cell
    to_train: list[Stage]
    evaluate: bool
    dataset: Any
    """A reference into Ray's object store."""
    shards: int
    output: Path
    """Where its output goes if the worker sees the driver's temporary folder. It outlasts a crash there."""
    versions: dict[str, str] | None
    """The driver's, if the worker's may differ."""
    leads: bool = False
    """Whether other cells wait for its memo."""
    memo: Any = None
    """That of its leader, as a reference into Ray's object store."""


@dataclass(frozen=True, eq=False)
class Report:
    """The outcome of one step: a stage, the cell's tables, or a failure."""

    done: bool = True
    blob: bytes | None = None
    seconds: float = 0.0
    tables: dict[str, bytes] = field(default_factory=dict)
    """In Arrow's stream format: Ray would take a table apart column by column, slowly."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Tables that come as Parquet files."""
    memo: bytes | None = None
    """Pickled, since the driver only passes it on."""
    failure: Failure | None = None
    shard_lost: bool = False
    mismatch: str = ""
    output: str = ""


class Envelope:
    """Carries a report through Tune, which copies and keeps every result. Opening empties it."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def __deepcopy__(self, memo: Any) -> "Envelope":
        return self

    def open(self) -> Any:
        content, self._content = self._content, None
        return content


class CellTrial(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        return _request(**config["resources"])

    def _setup_logdir(self) -> None:
        """Tune would leave a folder for each trial, and change into it, away from a plug-in's relative paths."""

    def setup(self, config: dict[str, Any]) -> None:
        threadpool_limits(1)
        built_in_methods()  # imported before a cell's timeout runs
        self._worker: Worker | None = None
        self._pool = ActorPool(on_this_node=config["resources"]["CPU"] > 1)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        # If `take` fails, the step must fail too, and not go on with the last cell.
        self.__dict__.pop("_job", None)
        self._blobs: dict[str, bytes] = {}
        return True

    def take(self, job: Job, /, **blobs: bytes) -> None:
        """Ray has fetched the stored stages, which come by their ids."""
        self._job, self._blobs = job, blobs

    def step(self) -> dict[str, Any]:
        job = self._job
        if job.versions and (mismatch := describe_mismatch(job.versions)):
            return {"report": Envelope(Report(mismatch=mismatch)), "done": True}
        stage = job.to_train.pop(0) if job.to_train else None
        with job.output.open("w+b") if job.output.parent.is_dir() else tempfile.TemporaryFile() as output:
            try:
                with _captured(output):
                    report = self._compute(job, stage)
                report = replace(report, output=tail(output, _LOG_BYTES_KEPT))
            # Returned as data: an exception would cost the actor and its imports.
            except (Exception, SystemExit) as error:
                if hasattr(error, "ray_terminate_msg"):
                    raise  # SIGTERM is no fault of the method's: the worker goes, and the cell is tried again
                message = describe_error(error)
                failure = Failure(stage.name if stage else EVALUATION, message, traceback.format_exc(), tail(output))
                report = Report(failure=failure, shard_lost=isinstance(error, ShardLost))
        return {"report": Envelope(report), "done": report.done}

    def _compute(self, job: Job, stage: Stage | None) -> Report:
        started = time.monotonic()
        # Tune reuses an actor only for the same resources, so its device never changes.
        self._worker = self._worker or Worker(lambda _: ray.get(self._job.dataset), job.cell.resources.device)
        shards = Shards(job.shards, self._pool, job.cell.method)
        if stage:
            blob = self._blobs[stage.id] = self._worker.train(stage, self._blobs, shards)
            return Report(not (job.to_train or job.evaluate), blob, time.monotonic() - started)
        if not job.evaluate:
            return Report()
        memo = Memo() if job.leads else None if job.memo is None else pickle.loads(ray.get(job.memo))
        tables = self._worker.evaluate(job.cell, self._blobs, shards, memo)
        files = {name: rows for name, rows in tables.items() if isinstance(rows, bytes)}
        return Report(
            tables={name: _as_stream(rows) for name, rows in tables.items() if name not in files},
            files=files,
            memo=pickle.dumps(memo.closed()) if memo and job.leads else None,
        )


@cache
def _request(**resources: float) -> Any:
    """One object for each size: Tune takes long to find two of them equal."""
    return tune.PlacementGroupFactory([resources])


def _as_stream(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


@contextmanager
def _captured(output: IO[bytes]) -> Iterator[None]:
    """Send both standard streams to `output`, what compiled code prints included."""

    def point(targets: list[int]) -> None:
        for stream, descriptor, target in zip((sys.stdout, sys.stderr), (1, 2), targets, strict=True):
            stream.flush()
            os.dup2(target, descriptor)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a crash would take a buffer with it
    originals = [os.dup(1), os.dup(2)]
    point([output.fileno()] * 2)
    try:
        yield
    finally:
        point(originals)
        for descriptor in originals:
            os.close(descriptor)


def tail(output: IO[bytes], n_bytes: int = _OUTPUT_BYTES_KEPT) -> str:
    n_cut = output.seek(max(0, output.seek(0, os.SEEK_END) - n_bytes))
    return f"[The first {n_cut:,} bytes were not kept.]\n" * (n_cut > 0) + output.read().decode(errors="replace")
