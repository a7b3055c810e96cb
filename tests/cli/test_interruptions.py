"""Protocol rule 9 under Ctrl-C and kill -9, and what a running sweep may touch."""

import ipaddress
import os
import signal
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import afaray
from tests.sweeps import TIMEOUT, alive, assert_same_rows, command, start, wait_until

GATED = """
import os, time
import afaray
from afaray.methods.random import RandomPolicy

class Gated(afaray.Method):
    def policy(self, context):
        while context.budget.limit > 1 and os.path.exists(os.environ.get("GATE", "")):
            time.sleep(0.1)
        return RandomPolicy()
"""
SPEC = """
datasets: [{name: cube, params: {train_rows: 100}}]
methods: [gated.py:Gated]
budgets: [1, 2, 3]
seeds: 1
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interruptions")
    (folder / "gated.py").write_text(GATED)
    (folder / "spec.yaml").write_text(SPEC)
    assert command("run", folder / "spec.yaml", "--out", folder / "unbroken").returncode == 0
    return folder


@pytest.fixture
def places(tmp_path):
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as temporary:
        (tmp_path / "home").mkdir()
        yield {"TMPDIR": temporary, "HOME": str(tmp_path / "home")}


@pytest.fixture
def stuck(home, tmp_path, places):
    """A run that has finished one cell and is held in the other two. The test's own settings of Ray are withheld."""
    (tmp_path / "gate").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"):
            patch.delenv(name, raising=False)
        process = start("run", home / "spec.yaml", "--out", tmp_path / "out", GATE=str(tmp_path / "gate"), **places)

    def one_cell_is_stored():
        assert process.poll() is None, process.stderr.read()
        return (tmp_path / "out" / "cells" / "00000000.parquet").exists() and len(
            pd.read_parquet(tmp_path / "out" / "cells")
        )

    try:
        wait_until(one_cell_is_stored, "the first cell is stored")
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.communicate()


def finish(home, out, places):
    first = afaray.load(out).cells.iloc[0]
    resumed = command("run", home / "spec.yaml", "--out", out, **places)
    assert resumed.returncode == 0 and "1 done, 2 to run" in resumed.stderr
    cells = afaray.load(out).cells
    assert len(cells) == 3 and cells.eval_seconds[0] == first.eval_seconds
    assert_same_rows(out, home / "unbroken")
    assert not [*Path(places["TMPDIR"]).iterdir(), *Path(places["HOME"]).iterdir()]


def test_a_run_is_private_and_ctrl_c_ends_it_cleanly(home, stuck, tmp_path, places):
    out, children = tmp_path / "out", stuck.children(recursive=True)
    sockets = [socket for process in (stuck, *children) if alive(process) for socket in process.net_connections()]
    addresses = {ipaddress.ip_address(end.ip) for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses and all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in children if alive(process))

    assert "1 done, 0 failed, 2 remaining (running)" in command("status", out).stdout
    second = command("run", home / "spec.yaml", "--out", out)
    assert second.returncode == 2 and "in use by another run" in second.stderr

    os.killpg(stuck.pid, signal.SIGINT)
    _, errors = stuck.communicate(timeout=TIMEOUT)
    assert stuck.returncode == 130 and "Interrupted" in errors and "Traceback" not in errors
    wait_until(lambda: not any(map(alive, children)), "Ray's processes end", 10)
    assert not list(Path(places["TMPDIR"]).iterdir())
    finish(home, out, places)


def test_after_kill_9_the_same_command_gives_the_rows_of_an_unbroken_run(home, stuck, tmp_path, places):
    children = stuck.children(recursive=True)
    stuck.kill()
    wait_until(lambda: not any(map(alive, children)), "Ray's processes end", 30)
    finish(home, tmp_path / "out", places)
