"""A table of a million rows against one of 100,000: memory, and time."""

import contextlib
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from tests.sweeps import COMMAND

COLUMNS, CPUS = 50, 2
SPEC = "datasets: [{path: table.csv, target: label}]\nmethods: [random, dime]\nseeds: 1\nreferences: false\nbudgets: "


def write_table(path, n_rows):
    """Ten columns carry signal, and one cell in fifty is empty."""
    random = np.random.default_rng(0)
    ill = random.random(n_rows) < 0.4
    columns = {
        f"x{place}": pa.array(
            (random.normal(size=n_rows) + ill * max(0, 1 - place / 10)).round(4), mask=random.random(n_rows) < 0.02
        )
        for place in range(COLUMNS)
    }
    pa.csv.write_csv(pa.table(columns | {"label": np.where(ill, "ill", "well")}), path)


def measure(n_rows, budget):
    """Clock seconds, CPU seconds, and the peak bytes of all processes together and of the largest one."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "table.csv"), n_rows)
        Path(folder, "spec.yaml").write_text(SPEC + budget)
        started, cpu, together, largest = time.perf_counter(), defaultdict(float), 0, 0
        run = psutil.Popen([*COMMAND, "run", "spec.yaml", "--cpus", str(CPUS)], cwd=folder, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            total = 0
            with contextlib.suppress(psutil.Error):
                for process in [run, *run.children(recursive=True)]:
                    with contextlib.suppress(psutil.Error):
                        # The proportional size counts a page that processes share once.
                        memory = process.memory_full_info()
                        total, largest = total + getattr(memory, "pss", memory.rss), max(largest, memory.rss)
                        cpu[process.pid] = sum(process.cpu_times()[:2])
            together = max(together, total)
            time.sleep(1)
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, run.args)
        return time.perf_counter() - started, sum(cpu.values()), together, largest


def large_table(budget):
    small, large = measure(100_000, budget), measure(1_000_000, budget)
    times = [f"{many / few:.1f} ({many:.0f} s against {few:.0f} s)" for few, many in zip(small, large, strict=True)]
    return [
        ("peak memory of all processes", "under 4 GB", f"{large[2] / 1e9:.2f} GB"),
        ("of the largest one", "", f"{large[3] / 1e9:.2f} GB"),
        ("time of 1,000,000 rows over 100,000", "at most 12", times[0]),
        ("the same in CPU time", "", times[1]),
    ]


# Buying everything makes the longest episodes, and so the most rows of `steps`.
GOALS = {"large_table": partial(large_table, "10%"), "large_table_all": partial(large_table, "all")}
