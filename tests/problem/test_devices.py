"""Cells on another device than the CPU: on a stand-in always, and on a GPU if there is one."""

import json
import signal
import subprocess
import sys

import pandas as pd
import pytest
import torch

import afaray
from afaray.methods.registry import built_in_methods
from afaray.methods.state import pack, unpack
from afaray.problem.devices import on_device
from afaray.problem.streams import isolated
from afaray.results.manifest import TRAINED
from afaray.shards import Shards
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.stages.worker import Worker
from tests.deploy.clinic import TERMS, clinic
from tests.pictures import TELLING_PATCH, photographs
from tests.second_device import NAME
from tests.sweeps import ROOT, TIMEOUT, command, computed, start, wait_until

METHODS = built_in_methods()
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.slow
def test_every_method_computes_on_the_given_device():
    done = subprocess.run(
        [sys.executable, "-m", "tests.problem.on_second_device"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-5000:]
    assert json.loads(done.stdout.splitlines()[-1]) == {name: [NAME] for name in METHODS}


def brief(name, **params):
    """A method's entry with few training steps."""
    steps = {key: 30 for key in METHODS[name].Settings.model_fields if key.endswith("steps")}
    return {"name": name, "params": steps | params}


def outcome(dataset, cells):
    """On the GPU: the bytes of each stage's weights, and each cell's steps."""
    worker, blobs = Worker(lambda _: dataset, "cuda"), {}
    for stage in (stage for cell in cells for stage in cell.stages()):
        blobs[stage.id] = blobs.get(stage.id) or worker.train(stage, blobs, Shards())
    steps = [worker.evaluate(cell, blobs, Shards())["steps"].to_pandas() for cell in cells]
    return {stage_id: pack(unpack(blob)) for stage_id, blob in blobs.items()}, steps


def assert_repeats(dataset, cells):
    (weights, steps), (weights_again, steps_again) = outcome(dataset, cells), outcome(dataset, cells)
    stages = {stage.id: stage.name for cell in cells for stage in cell.stages()}
    assert [name for stage_id, name in stages.items() if weights[stage_id] != weights_again[stage_id]] == []
    pd.testing.assert_frame_equal(pd.concat(steps), pd.concat(steps_again), check_exact=True)
    return steps


@needs_gpu
@pytest.mark.usefixtures("short_classifier_training")
@pytest.mark.parametrize(
    "method",
    [
        *(pytest.param(brief(name), id=name) for name in METHODS),
        *(pytest.param(brief(name) | {"completion": True}, id=f"{name}+completion") for name in ("aaco", "dime", "ol")),
        *(pytest.param(brief("mlp", imputer=kind), id=kind) for kind in ("ice", "missforest")),
        pytest.param(brief("gdfs") | {"tune": "default", "target_costs": [15]}, id="tuned to a target cost"),
    ],
)
def test_a_gpu_repeats_itself_on_a_table_with_gaps_prices_and_error_costs(method):
    table = {"data": clinic(300), "target": "diagnosis", "error_costs": [[0, 5], [1, 0]]}
    plan = make_plan(
        {
            "datasets": [table | TERMS],
            "methods": [method],
            "budgets": [30, {"budget": 30, "alpha": 0.002}],
            "missingness": {"rates": [0.2]},
            "keep_probabilities": True,
            "seeds": 1,
        }
    )
    steps = assert_repeats(plan.datasets[0].dataset, plan.cells)
    assert any(0 < each.total_cost.max() <= 30 for each in steps)


@needs_gpu
@pytest.mark.usefixtures("short_classifier_training")
@pytest.mark.parametrize("name", [name for name, kind in METHODS.items() if kind.reads_pictures])
def test_a_gpu_repeats_itself_on_photographs_and_finds_the_telling_patch(name):
    method = {"name": name, "params": {"steps": 150} if "steps" in METHODS[name].Settings.model_fields else {}}
    # A spec cannot name these pictures, and a cell holds nothing of its data set but a key.
    cells = make_plan({"datasets": ["cube"], "methods": [method], "budgets": [1], "seeds": 1}).cells
    dataset = photographs()
    (steps,) = assert_repeats(dataset, cells)
    assert (set(steps.action.dropna()) == {dataset.problem.actions[TELLING_PATCH]}) == (name != "random")


@needs_gpu
@pytest.mark.slow
# Without labels, cae's choice on CUBE is a matter of luck: its accuracy runs from 0.35 to 0.69 with the CPU's seed.
@pytest.mark.parametrize("name", [name for name in METHODS if name != "cae"])
def test_a_gpu_scores_as_the_cpu_does(name, record_property):
    data = {"name": "cube", "params": {"test_rows": 1000}}
    plan = make_plan({"datasets": [data], "methods": [name], "budgets": [5], "seeds": 1})
    on_cpu, on_gpu = (computed(plan.datasets[0].dataset, plan.cells[0], device)[0] for device in ("cpu", "cuda"))
    for column in ("accuracy", "train_seconds", "eval_seconds"):
        record_property(column, (on_cpu[column], on_gpu[column]))
    assert on_gpu["accuracy"] == pytest.approx(on_cpu["accuracy"], abs=0.08)


@needs_gpu
def test_an_isolated_call_leaves_the_gpus_generator_where_it_was():
    with on_device("cuda"):
        with isolated(0, "training"):
            expected = torch.rand(3)
        with isolated(0, "training"):
            with isolated(0, "policy"):
                torch.rand(3)
            assert torch.rand(3).equal(expected)


@needs_gpu
def test_a_sweep_on_shares_of_a_gpu_resumes_and_its_policy_runs_without_one(tmp_path):
    methods = ["random", brief("dime"), brief("odin_mf")]
    spec = {"datasets": ["cube"], "methods": methods, "budgets": [5], "seeds": 2, "resources": {"gpus": 0.25}}
    file, out, policy, rows = (tmp_path / name for name in ("spec.yaml", "out", "policy.safetensors", "rows.csv"))
    file.write_text(json.dumps(spec))
    run = start("run", file, "--out", out)
    wait_until(lambda: any(out.glob(f"{TRAINED}/*.safetensors")) or run.poll() is not None, "a stage is stored")
    run.send_signal(signal.SIGTERM)
    errors = run.communicate(timeout=TIMEOUT)[1]
    assert run.returncode == 130, errors
    resumed = command("run", file, "--out", out)
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr

    plan, cells = make_plan(spec), afaray.load(out).cells.set_index("cell_id")
    cell = next(cell for cell in plan.cells if cell.method.name == "dime")
    row, steps = computed(plan.datasets[0].dataset, cell, "cuda")
    assert len(cells) == 6 and cells.log_loss[cell.id] == row["log_loss"]

    exported = command("export", out, "--cell", cell.id, "--to", policy, "--test-rows", rows, CUDA_VISIBLE_DEVICES="")
    assert exported.returncode == 0, exported.stderr
    played = afaray.load_policy(policy).play(pd.read_csv(rows, index_col=0))
    on_cpu, on_gpu = (each.sort_values(["row", "step"]).action.dropna().to_numpy() for each in (played, steps))
    assert (on_cpu == on_gpu).mean() > 0.98
