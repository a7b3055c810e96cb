"""What releases stored opens and acts the same in every later one. The samples are never made again."""

import shutil

import pandas as pd
import pytest

import afaray
from afaray.results.schema import FORMAT_VERSION
from tests.deploy.clinic import call, sweep
from tests.quick import short_training
from tests.sweeps import ROOT

SAMPLES = ROOT / "tests" / "samples"
RESULTS, POLICIES = SAMPLES / "results-format-2", SAMPLES / "policy-format-1" / "methods"
FORMAT_3 = SAMPLES / "results-format-3"
METHODS = sorted(file.stem for file in POLICIES.glob("*.safetensors"))

pytestmark = pytest.mark.filterwarnings("error:.*has changed since", "ignore:.*(in doubt|sweep's test rows)")


def assert_acts_as_released(policy, method):
    for found, name in ((policy.play, "steps.csv"), (policy.predict, "predictions.csv")):
        expected = pd.read_csv(POLICIES / name).query("method == @method").drop(columns="method")
        found = found(POLICIES / "cases.csv")[expected.columns]
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False, atol=1e-4)


def export_with_rows(folder, cell, own, target):
    files = ["--to", target / "policy", "--test-rows", target / "rows.csv", "--with-training-rows"]
    done = call("export", folder, "--cell", cell["cell_id"], "--classifier", "own" if own else "judge", *files)
    assert done.status == 0, done.err


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RESULTS, tmp_path / "results")


def test_the_samples_hold_every_method_of_the_release():
    assert len(METHODS) == 25 and set(METHODS) <= set(afaray.load(RESULTS).cells.method)


@pytest.mark.parametrize("method", METHODS)
def test_a_released_policy_acts_as_it_did_also_when_saved_again(method, tmp_path):
    policy = afaray.load_policy(POLICIES / f"{method}.safetensors")
    assert_acts_as_released(policy, method)
    policy.save(tmp_path / "again", with_training_rows=True)
    assert_acts_as_released(afaray.load_policy(tmp_path / "again"), method)


def test_a_released_policy_keeps_its_horizon():
    policy = afaray.load_policy(POLICIES.parent / "horizon.safetensors")
    assert set(policy.predict(RESULTS / "patients.csv").total_cost) == {2}


def test_a_released_folder_opens_whole():
    results = afaray.load(RESULTS)
    cells, data = results.cells.set_index(["dataset", "method"]), results.datasets.set_index("dataset")
    assert (len(cells), len(results.failures), results.steps().cell_id.nunique()) == (32, 0, 32)
    assert set(results.stages.stage_id) == set(cells.stage_ids.explode())
    assert cells.f1_macro["table", "aaco_nn"].item() == pytest.approx(0.757, abs=5e-4)
    assert cells.own_error_cost["patients", "lasso"].item() == pytest.approx(5 / 12)
    assert list(data.units["patients"][:4]) == [0, 0, 1, 1] and data.positive["table"] == "well"
    assert list(data.subgroups["patients"][0]["levels"]) == ["north", "south"]


@pytest.mark.parametrize("cell", afaray.load(RESULTS).cells.to_dict("records"), ids=lambda cell: cell["method"])
def test_each_cell_of_a_released_folder_exports_with_its_split_reading_and_decisions(cell, folder, tmp_path):
    own = pd.notna(cell["own_accuracy"])
    export_with_rows(folder, cell, own, tmp_path)
    steps = afaray.load(folder).steps(cell_id=cell["cell_id"])
    rows, ends = pd.read_csv(tmp_path / "rows.csv", index_col=0), steps.drop_duplicates("row", keep="last")
    assert list(rows.index) == list(ends.row)
    if cell["family"] != "other":
        policy = afaray.load_policy(tmp_path / "policy")
        assert list(policy.play(rows).action.dropna()) == list(steps.action.dropna())
        assert list(policy.predict(rows).prediction) == list(ends.own_prediction if own else ends.prediction)
        if cell["method"] in METHODS and cell["budget"] == 38:
            assert_acts_as_released(policy, cell["method"])


def test_each_results_format_has_a_sample():
    samples = [afaray.load(SAMPLES / f"results-format-{version}") for version in range(2, FORMAT_VERSION + 1)]
    assert [each.manifest["format_version"] for each in samples] == list(range(2, FORMAT_VERSION + 1))


def test_a_folder_of_format_3_opens_whole():
    results = afaray.load(FORMAT_3)
    whole, cells = results.with_references(), results.cells.set_index(["dataset", "method"])
    assert (len(cells), len(results.references), whole.steps().cell_id.nunique()) == (11, 15, 26)
    assert set(results.stages.stage_id) == set(whole.cells.stage_ids.explode())
    assert cells.own_rmse["stays", "tree"].item() == pytest.approx(1.254, abs=5e-4)


@pytest.mark.parametrize("cell", afaray.load(FORMAT_3).cells.to_dict("records"), ids=lambda cell: cell["method"])
def test_each_cell_of_format_3_exports_a_policy_that_repeats_its_steps(cell, tmp_path):
    own = pd.notna(cell["own_log_loss"])
    export_with_rows(FORMAT_3, cell, own, tmp_path)
    steps = afaray.load(FORMAT_3).steps(cell_id=cell["cell_id"])
    policy, rows = afaray.load_policy(tmp_path / "policy"), pd.read_csv(tmp_path / "rows.csv", index_col=0)
    assert list(policy.play(rows).action.dropna()) == list(steps.action.dropna())
    assert policy.evaluate(rows).value["log_loss"] == pytest.approx(cell["own_" * own + "log_loss"], abs=1e-4)


@pytest.mark.parametrize(
    ("file", "old", "new", "cell"),
    [("table.csv", ",well", ",ill", "random"), ("plug_in.py", "best(-", "best(", "LeftToRight")],
)
def test_a_released_folder_whose_inputs_have_changed_is_refused(file, old, new, cell, folder, tmp_path):
    (folder / file).write_text((folder / file).read_text().replace(old, new, 3))
    done = call("export", folder, "--dataset", "table", "--method", cell, "--to", tmp_path / "policy")
    assert done.status == 2 and "has changed" in done.err


def test_a_new_run_in_a_released_folder_loses_none_of_its_cells(folder):
    before = afaray.load(folder).cells
    with short_training():
        after = sweep({"datasets": "cube", "methods": "random", "budgets": 1, "seeds": 1}, folder)
    kept = pd.read_parquet(folder / "superseded" / "cells")
    assert after.manifest["format_version"] == FORMAT_VERSION and len(after.cells) == 1
    assert dict(zip(kept.cell_id, kept.log_loss, strict=True)) == dict(
        zip(before.cell_id, before.log_loss, strict=True)
    )
