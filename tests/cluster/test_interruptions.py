"""One sweep, ended in one way after another. What a running sweep may touch is checked on the way."""

import ipaddress
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

import afaray
from afaray.cli import app
from tests.cluster.steering import assert_complete, numbers_in
from tests.sweeps import TIMEOUT, alive, assert_same_rows, command, start, wait_until

KILLED_IN_A_WRITE = """
import os, signal
import pyarrow.parquet as pq
from afaray.cli import main

def write_half(rows, file, write=pq.write_table, **options):
    write(rows, file, **options)
    if "definition" in rows.column_names:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)

pq.write_table = write_half
main()
"""


class Sweep:
    def __init__(self, spec, out, control, places, unbroken):
        self.out, self.control, self.places, self.unbroken = out, control, places, unbroken
        self.arguments = ["run", str(spec), "--out", str(out), "--cpus", "1"]
        self.environment = places | {"CONTROL": str(control.folder)}

    @contextmanager
    def redoing_nothing(self, hold=None):
        """Gives the first cell that is left."""
        before = numbers_in(self.out) if self.out.exists() else set()
        self.control.begin(hold)
        yield len(before)
        assert before <= numbers_in(self.out) and not before & self.control.started()

    @contextmanager
    def running(self, hold=None):
        """From the start of the cell to `hold`, or else of the first that is left."""
        with self.redoing_nothing(hold) as first:
            process = start(*self.arguments, **self.environment)
            try:
                self.control.wait_for(hold or first, process)
                family = process.children(recursive=True)
                yield process, family
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                process.wait()
            wait_until(lambda: not any(map(alive, family)), "Ray's processes end", 60)


@pytest.fixture
def sweep(spec, tmp_path, control, unbroken, monkeypatch):
    # The run has to keep Ray private by itself.
    for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as temporary:  # Ray's sockets need a short path
        yield Sweep(spec, tmp_path / "out", control, {"TMPDIR": temporary, "HOME": str(tmp_path / "home")}, unbroken)


def ends_in_order(process):
    _, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 130 and "Interrupted" in errors and "Traceback" not in errors, errors


def press_ctrl_c(sweep):
    with sweep.running(hold=2) as (process, family):
        sockets = [socket for each in (process, *family) if alive(each) for socket in each.net_connections()]
        addresses = {ipaddress.ip_address(end.ip) for socket in sockets for end in (socket.laddr, socket.raddr) if end}
        assert addresses and all((getattr(each, "ipv4_mapped", None) or each).is_loopback for each in addresses)
        assert not any("dashboard.py" in " ".join(each.cmdline()) for each in family if alive(each))

        wait_until(lambda: numbers_in(sweep.out) == {0, 1}, "two cells are stored")
        assert "2 done, 0 failed, 38 remaining (running)" in CliRunner().invoke(app, ["status", str(sweep.out)]).stdout
        with pytest.raises(afaray.InputError, match=f"in use by another run .process {process.pid} "):
            afaray.run(sweep.arguments[1], out=sweep.out)

        os.killpg(process.pid, signal.SIGINT)
        ends_in_order(process)
    assert_same_rows(sweep.out, sweep.unbroken)


def terminate_every_process(sweep):
    """As SLURM does. Cells that had ended but were not written yet are kept."""
    with sweep.running(hold=6) as (process, family):
        for each in (process, *family):
            with suppress(psutil.NoSuchProcess):
                each.terminate()
        ends_in_order(process)
    assert numbers_in(sweep.out) == set(range(6)) and not list(sweep.out.glob(".claims/*"))


def kill_in_a_write(sweep):
    with sweep.redoing_nothing(hold=10):
        launch = [sys.executable, "-c", KILLED_IN_A_WRITE, *sweep.arguments]
        killed = subprocess.run(launch, env=os.environ | sweep.environment, capture_output=True, timeout=TIMEOUT)
    assert killed.returncode == -signal.SIGKILL and list(sweep.out.glob("cells/.*.unfinished"))
    assert numbers_in(sweep.out) == set(range(6))


def kill_after(sweep, seconds):
    (sweep.control.folder / "slow").touch()
    with sweep.running() as (process, _):
        time.sleep(seconds)
        process.kill()
    (sweep.control.folder / "slow").unlink()


def signals_and_kills(sweep):
    press_ctrl_c(sweep)
    terminate_every_process(sweep)
    kill_in_a_write(sweep)
    moments = random.Random(0)
    for _ in range(2):
        kill_after(sweep, moments.uniform(0, 1.5))


@pytest.mark.parametrize("interrupt", [press_ctrl_c, pytest.param(signals_and_kills, marks=pytest.mark.slow)])
def test_after_an_interruption_the_same_command_gives_the_rows_of_an_unbroken_run(sweep, interrupt):
    interrupt(sweep)
    with sweep.redoing_nothing():
        resumed = command(*sweep.arguments, **sweep.environment)
    assert resumed.returncode == 0, resumed.stderr
    assert_complete(sweep.out, sweep.unbroken)
    left = [
        *sweep.out.rglob("*.unfinished"),
        *(file for place in sweep.places.values() for file in Path(place).iterdir()),
    ]
    assert not left
