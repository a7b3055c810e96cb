"""Runs the real command, and compares results folders."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil

import afaray
from afaray.shards import Shards
from afaray.sweep.stages.worker import Worker

COMMAND = [sys.executable, "-m", "afaray"]
ROOT = Path(__file__).parent.parent
TIMEOUT = 400


def command(*arguments, cwd=None, stdin="", **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


def start(*arguments, **environment):
    """In a process group of its own, as a shell starts a job."""
    return psutil.Popen(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def computed(dataset, cell, device="cpu"):
    """A cell's row and steps, computed in this process."""
    worker, blobs = Worker(lambda _: dataset, device), {}
    for stage in cell.stages():
        blobs[stage.id] = worker.train(stage, blobs, Shards())
    tables = worker.evaluate(cell, blobs, Shards())
    return tables["cells"].to_pylist()[0], tables["steps"].to_pandas()


def wait_until(condition, what, seconds=TIMEOUT):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_same_rows(folder, reference):
    """`folder`, read with plain pandas, holds each of its cells once and exactly as `reference` does."""
    cell_ids = afaray.load(folder).cells.cell_id
    assert len(cell_ids)
    for table, order in (
        ("cells", ["cell_id"]),
        ("steps", ["cell_id", "row", "step"]),
        ("curves", ["cell_id", "step"]),
    ):
        found, expected = (
            pd.read_parquet(place / table).drop(columns=["train_seconds", "eval_seconds"], errors="ignore")
            for place in (folder, reference)
        )
        expected = expected[expected.cell_id.isin(cell_ids)]
        pd.testing.assert_frame_equal(
            *(rows.sort_values(order, ignore_index=True) for rows in (found, expected)), check_exact=True
        )
