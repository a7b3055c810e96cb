import re

import pytest

import afaray
from tests.sweeps import command

PLUG_INS = """
import os
import torch
import afaray
from afaray.methods.random import RandomPolicy

def broken():
    return os.path.exists(os.environ["BROKEN"])

class Raises(afaray.Method):
    def train(self, context):
        secret = 41 + 1
        print("about to train")
        if broken():
            raise ValueError("no good")
        return {}

    def policy(self, context):
        return RandomPolicy()

class Exits(afaray.Method):
    def policy(self, context):
        print("last words")
        return os._exit(3) if broken() else RandomPolicy()

class BuysTwice(afaray.Method):
    def act(self, observation):
        return torch.zeros(len(observation), dtype=torch.int64)

    def policy(self, context):
        return self if broken() else RandomPolicy()
"""
SHARDED = """
import os
import afaray

class Pids(afaray.Method):
    sharding = "rollouts"

    def act(self, observation):
        open(f"played-by-{os.getpid()}", "w").close()
        return observation.best(observation.prices)

    def policy(self, context):
        return self
"""
SPEC = """
datasets: [{name: cube, params: {train_rows: 100}}]
methods: [mine.py:Raises, mine.py:Exits, mine.py:BuysTwice, random]
budgets: [2]
seeds: 1
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_INS)
    (tmp_path / "trial.yaml").write_text(SPEC)
    (tmp_path / "broken").touch()
    return lambda *arguments, **keys: command(*arguments, cwd=tmp_path, BROKEN=str(tmp_path / "broken"), **keys)


def test_failed_cells_stop_no_others_can_be_debugged_and_are_retried(run, tmp_path):
    first, out = run("run", "trial.yaml"), tmp_path / "results" / "trial"
    assert first.returncode == 1 and "3 cells failed" in first.stderr and "Traceback" not in first.stderr
    assert re.search(r"2 +random +0\.\d{3} +2\.00 +1", first.stdout)
    failures = afaray.load(out).failures.set_index("method")
    assert failures.stage.to_dict() == {"Raises": "Raises", "Exits": "evaluation", "BuysTwice": "evaluation"}
    assert "last words" in failures.output.Exits and "raylet" not in first.stdout + first.stderr
    assert "process died" in failures.error.Exits and "'BuysTwice' broke the protocol" in failures.error.BuysTwice

    status = run("status", out)
    assert status.returncode == 1 and "1 done, 3 failed, 0 remaining" in status.stdout
    for part in (
        "about to train",
        'raise ValueError("no good")',
        f"afaray debug {out} {failures.cell_id.Raises} --pdb",
    ):
        assert part in status.stdout

    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    debugged = run("debug", out, failures.cell_id.Raises, "--pdb", stdin="p secret\nq\n")
    assert debugged.returncode == 1 and "(Pdb) 42" in debugged.stdout and "no good" in debugged.stderr
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    (tmp_path / "broken").unlink()
    debugged = run("debug", out, failures.cell_id.Raises[:8])
    assert run("run", "trial.yaml", "--only", "method=Raises,method=Exits").returncode == 0
    results = afaray.load(out)
    assert list(results.failures.method) == ["BuysTwice"] and len(results.cells) == 3
    assert str(results.cells.set_index("method").log_loss.Raises) in debugged.stdout


def test_a_plug_in_reaches_shards_that_cannot_see_its_file(run, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "pids.py").write_text(SHARDED)
    spec = SPEC.replace("mine.py:Raises, mine.py:Exits, mine.py:BuysTwice, random", "pids.py:Pids")
    (tmp_path / "elsewhere" / "spec.yaml").write_text(spec.replace("100", "100, test_rows: 600") + "shards: 2")
    done = run("run", "elsewhere/spec.yaml", "--cpus", 1)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("played-by-*"))) == 2


def test_fail_fast_stops_at_the_first_failure(run):
    assert run("run", "trial.yaml", "--fail-fast", "--cpus", 1, "--out", "out").returncode == 1
    assert "0 done, 1 failed, 3 remaining" in run("status", "out").stdout
