import os
import re

import pytest
from typer.testing import CliRunner

import afaray
from afaray.cli import app
from afaray.sweep.plan.grid import make_plan
from tests.sweeps import command, computed

PLUG_INS = """
import os, resource, signal, time
import psutil, torch
import afaray

def broken():
    return os.path.exists("broken")

def kill_once(name, how=signal.SIGKILL):
    try:
        os.remove(name)
    except FileNotFoundError:
        return
    os.kill(os.getpid(), how)
    time.sleep(60)

class Plain(afaray.Method):
    def act(self, observation):
        return observation.best(observation.prices)

    def policy(self, context):
        return self

class Raises(Plain):
    def train(self, context):
        secret = 41 + 1
        print("about to train")
        if broken():
            raise ValueError("no good")
        return {}

class Exits(Plain):
    def policy(self, context):
        print("last words")
        return os._exit(3) if broken() else self

class Hangs(Plain):
    def policy(self, context):
        print("thinking")
        while broken():
            time.sleep(0.1)
        return self

class BuysTwice(Plain):
    def act(self, observation):
        return torch.zeros(len(observation), dtype=torch.int64) if broken() else super().act(observation)

class GivesNaN(Plain):
    def probabilities(self, evidence):
        return torch.full((len(evidence.values), 2), torch.nan if broken() else 0.5)

    def classifier(self, context):
        return self

class Hoards(Plain):
    def policy(self, context):
        limits, hoard = resource.getrlimit(resource.RLIMIT_AS), []
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9, limits[1]))
        try:
            while broken():
                hoard.append(torch.empty(10**8))
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        return self

class Killed(Plain):
    def train(self, context):
        kill_once("kill-a-worker")
        return {}

    def policy(self, context):
        kill_once("terminate-a-worker", signal.SIGTERM)
        return self

class Sharded(Plain):
    sharding = "rollouts"

    def act(self, observation):
        kill_once("kill-a-shard")
        open(f"played-by-{os.getpid()}", "w").close()
        return super().act(observation)
"""
SPEC = """
datasets: [{name: noisy_xor, params: {train_rows: 20, test_rows: 300}}]
methods:
  - mine.py:Raises
  - mine.py:Exits
  - {name: "mine.py:Hangs", timeout: 15}
  - mine.py:BuysTwice
  - mine.py:GivesNaN
  - mine.py:Hoards
  - mine.py:Killed
  - mine.py:Sharded
budgets: [2]
seeds: 1
shards: 2
"""
CAUSES = {
    "Raises": "ValueError: no good",
    "Exits": "process died",
    "Hangs": "timeout of 15 s",
    "BuysTwice": "'BuysTwice' broke the protocol",
    "GivesNaN": "its classifier returned NaN",
    "Hoards": "allocate memory",
}


@pytest.fixture
def spec(tmp_path, monkeypatch):
    """In a folder of its own, where no worker finds the plug-ins by its path."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "mine.py").write_text(PLUG_INS)
    (tmp_path / "elsewhere" / "trial.yaml").write_text(SPEC)
    for name in ("broken", "kill-a-worker", "terminate-a-worker", "kill-a-shard"):
        (tmp_path / name).touch()
    return "elsewhere/trial.yaml"


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_faults_of_methods_and_processes_stop_no_other_cell(spec, tmp_path):
    first, out = command("run", spec, "--cpus", 1), tmp_path / "results" / "trial"
    assert first.returncode == 1 and "6 cells failed" in first.stderr and "Traceback" not in first.stderr, first.stderr
    assert re.search(r"2 +Killed +0\.\d{3} .* 2\.00 +1", first.stdout) and "raylet" not in first.stdout + first.stderr
    for survivor in ("Killed", "Sharded"):
        assert f"{survivor} on noisy_xor lost a process and is tried again" in first.stderr
    assert not list(tmp_path.glob("*-a-worker")) and len(list(tmp_path.glob("played-by-*"))) >= 2
    survivors, failures = afaray.load(out).cells.set_index("method"), afaray.load(out).failures.set_index("method")
    assert set(failures.index) == set(CAUSES) and set(survivors.index) == {"Killed", "Sharded"}
    for method, cause in CAUSES.items():
        assert cause in failures.error[method]
    assert failures.stage.Raises == "Raises" and set(failures.stage.drop("Raises")) == {"evaluation"}
    assert "last words" in failures.output.Exits and "thinking" in failures.output.Hangs

    status = invoke("status", out)
    assert status.exit_code == 1 and "2 done, 6 failed, 0 remaining" in status.stdout
    for part in ("about to train", 'raise ValueError("no good")', f"debug {out} {failures.cell_id.Raises} --pdb"):
        assert part in status.stdout

    assert "about to train\nTraceback" in invoke("logs", out, "method=Raises").stdout


@pytest.mark.slow
def test_failed_cells_can_be_debugged_and_once_mended_leave_no_trace(spec, tmp_path):
    first, out = command("run", spec, "--cpus", 1), tmp_path / "results" / "trial"
    assert first.returncode == 1, first.stderr
    survivors, failures = afaray.load(out).cells.set_index("method"), afaray.load(out).failures.set_index("method")

    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    debugged = command("debug", out, failures.cell_id.Raises, "--pdb", stdin="p secret\nq\n")
    assert debugged.returncode == 1 and "(Pdb) 42" in debugged.stdout and "no good" in debugged.stderr
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    assert invoke("run", spec, "--cpus", 1, "--fail-fast").exit_code == 1
    assert "2 done, 1 failed, 5 remaining" in invoke("status", out).stdout

    os.remove("broken")
    debugged = invoke("debug", out, failures.cell_id.Raises[:8])
    assert invoke("run", spec, "--cpus", 1).exit_code == 0
    results = afaray.load(out)
    cells = results.cells.set_index("method")
    assert len(cells) == 8 and results.failures.empty and str(cells.log_loss.Raises) in debugged.stdout
    assert "--- Training of Raises ---\nabout to train" in invoke("logs", out, "method=Raises").stdout
    assert "--- Evaluation ---\nlast words" in invoke("logs", out, cells.cell_id.Exits[:8]).stdout
    assert "holds no output" in invoke("logs", out, "method=Sharded,budget=2,seed=0").stdout
    assert cells.eval_seconds[survivors.index].equals(survivors.eval_seconds)

    plan = make_plan(spec)
    undisturbed, steps = computed(plan.datasets[0].dataset, plan.cells[0])
    assert (cells.log_loss == undisturbed["log_loss"]).all() and len(results.steps()) == 8 * len(steps)
    for method in cells.index:
        assert results.steps(["row", "action", "prediction"], method=method).equals(
            steps[["row", "action", "prediction"]]
        )
