"""How long a report on 20,000 cells takes, and how much memory."""

import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.report.folders import Made

SWEEP = Made(
    methods=tuple(f"method_{number}" for number in range(20)),
    datasets=tuple(f"data_{number}" for number in range(10)),
    budgets=(3, 5, 10, 15, 30),
    alphas=(0.02, 0.05, 0.1, 0.2, 0.5, 1),
    missingness=tuple(product(("mcar", "mar", "mnar_logistic"), (0.3, 0.5, 0.7))),
    seeds=5,
    n_actions=30,
    n_test=500,
    facts={"group": lambda label: ("real", "synthetic", "cube_nm")[int(label[-1]) % 3]},
)


def measure(folder):
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "afaray", "report", folder], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "the report failed"
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return [
        ("seconds by the clock", "under 120", f"{time.monotonic() - started:.0f}"),
        ("CPU-seconds", "", f"{usage.ru_utime + usage.ru_stime:.0f}"),
        ("peak memory, GB", "under 2", f"{gigabytes:.2f}"),
    ]


def report():
    with TemporaryDirectory() as folder:
        return measure(SWEEP.write(Path(folder)))


GOALS = {"report": report}
