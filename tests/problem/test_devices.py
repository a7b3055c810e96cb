"""Cells on another device than the CPU: on a stand-in always, and on a GPU if there is one."""

import json
import subprocess
import sys

import pytest
import torch

from afaray.methods.registry import built_in_methods
from afaray.sweep.planning import make_plan
from tests.second_device import NAME
from tests.sweeps import ROOT, computed


@pytest.mark.slow
def test_every_method_computes_on_the_given_device():
    done = subprocess.run(
        [sys.executable, "-m", "tests.problem.on_second_device"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-5000:]
    assert json.loads(done.stdout.splitlines()[-1]) == {name: [NAME] for name in built_in_methods()}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["dime", "aaco", "ol", "odin_mf"])
def test_a_gpu_repeats_itself_and_scores_as_the_cpu_does(name):
    plan = make_plan({"datasets": ["cube"], "methods": [name], "budgets": [5], "seeds": 1})
    on_cpu, first, second = (computed(plan.datasets[0].dataset, plan.cells[0], on) for on in ("cpu", "cuda", "cuda"))
    assert first[1].equals(second[1]) and first[0]["accuracy"] == pytest.approx(on_cpu[0]["accuracy"], abs=0.08)
