"""The Tune trial. Each of its steps trains one stage and hands it to the driver; the last one evaluates the cell."""

import io
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import ray
from ray import tune
from threadpoolctl import threadpool_limits

from afaray.shards import Shards
from afaray.shards.pool import ActorPool
from afaray.sweep.board import Failure
from afaray.sweep.cells import Cell, Stage
from afaray.sweep.worker import Worker

EVALUATION = "evaluation"
_OUTPUT_BYTES_KEPT = 20_000


@dataclass(eq=False)
class Job:
    cell: Cell
    to_train: list[Stage]
    blobs: dict[str, bytes]
    shards: int
    output: Path
    """Where its output goes if the worker sees the driver's temporary folder. It outlasts a crash there."""


@dataclass(frozen=True, eq=False)
class Report:
    """The outcome of one step: a stage, the cell's tables, or a failure."""

    stage_id: str | None
    blob: bytes | None = None
    tables: dict[str, bytes] | None = None
    """In Arrow's stream format: Ray would take a table apart column by column, slowly."""
    failure: Failure | None = None


class Envelope:
    """Carries a job or a report through Tune, which copies and keeps every config and result. Opening empties it."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def __deepcopy__(self, memo: Any) -> "Envelope":
        return self

    def __repr__(self) -> str:
        return "cell"

    def open(self) -> Any:
        content, self._content = self._content, None
        return content


class CellTrial(tune.Trainable):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        # A plug-in's relative paths should mean what they mean to the user, also on a Ray that we did not start.
        os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
        threadpool_limits(1)
        super().__init__(*arguments, **keywords)

    def setup(self, config: dict[str, Any], datasets: dict[str, Any] | None = None) -> None:
        references = datasets or {}
        self._worker = Worker(lambda key: ray.get(references[key]))
        self._pool = ActorPool()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job: Job = new_config["job"].open()
        return True

    def step(self) -> dict[str, Any]:
        job = self._job
        shards = Shards(job.shards, self._pool, job.cell.method.build)
        stage = job.to_train.pop(0) if job.to_train else None
        with job.output.open("w+b") if job.output.parent.is_dir() else tempfile.TemporaryFile() as output:
            try:
                with _captured(output):
                    if stage:
                        job.blobs[stage.id] = self._worker.train(stage, job.blobs, shards)
                        report = Report(stage.id, blob=job.blobs[stage.id])
                    else:
                        tables = self._worker.evaluate(job.cell, job.blobs, shards)
                        report = Report(None, tables={name: _as_stream(rows) for name, rows in tables.items()})
            # Returned as data: an exception would cost the actor and its imports.
            except (Exception, SystemExit) as error:
                message = f"{type(error).__name__}: {error}"
                failure = Failure(stage.name if stage else EVALUATION, message, traceback.format_exc(), tail(output))
                report = Report(stage.id if stage else None, failure=failure)
        return {"report": Envelope(report), "done": report.blob is None}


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


def tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES_KEPT))
    return output.read().decode(errors="replace")
