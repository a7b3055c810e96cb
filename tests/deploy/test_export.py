"""From a results folder to a file, and from the file to the sweep's numbers."""

import copy
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import afaray
from afaray.results.expectation import expected
from afaray.results.recommendation import recommend
from tests.deploy.clinic import TERMS, call, clinic, sweep
from tests.quick import short_training

PLUG_INS = """
import afaray
import torch

class Spread(afaray.Method):
    def train(self, context):
        return {"scores": context.train.available.float().mean(0).cumsum(0).neg().numpy()}

    def policy(self, context):
        self.scores = torch.from_numpy(context.state["scores"])
        return self

    def act(self, observation):
        return observation.best(self.scores.expand(observation.legal.shape))

class Opaque(Spread):
    def train(self, context):
        return super().train(context) | {"extra": range(3)}
"""
STEP_COLUMNS = ["row", "step", "action", "total_cost"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    home = tmp_path_factory.mktemp("clinic")
    clinic().to_csv(home / "clinic.csv", index=False)
    (home / "clinic_methods.py").write_text(PLUG_INS)
    dime = {"name": "dime", "params": {"steps": 30}, "tune": {"learning_rate": [1e-3, 1e-2]}, "target_costs": [20]}
    spec = {
        "datasets": [{"path": str(home / "clinic.csv"), "target": "diagnosis", **TERMS}],
        "methods": ["random", "permutation", dime, {"name": "aaco", "budgets": [26]}]
        + [{"name": f"{home}/clinic_methods.py:{name}", "budgets": [76]} for name in ("Spread", "Opaque")],
        "budgets": [26, "all"],
        "seeds": [3, 4],
    }
    with short_training():
        return sweep(spec, home / "results")


def cell_of(results, query):
    return results.cells.query(query).iloc[0]


def exported(results, file, *options):
    done = call("export", results.folder, "--to", file, *options)
    assert done.status == 0, done.err
    return afaray.load_policy(file)


def assert_repeats(policy, table, steps):
    found = policy.play(table).sort_values(["row", "step"], ignore_index=True)
    pd.testing.assert_frame_equal(found, steps[STEP_COLUMNS], check_dtype=False, check_exact=True)


def test_the_default_is_the_recommendation_at_the_first_seed(results, tmp_path):
    policy = exported(results, tmp_path / "policy")
    cell = cell_of(results, f"cell_id == {recommend(results).policy.cell_ids[0]!r}")
    assert (policy.origin["cell_id"], policy.origin["seed"], policy.method) == (cell.cell_id, 3, cell.method_name)
    promised = expected(results, recommend(results))["log_loss"]
    assert policy.scores["log_loss"] == promised.value != cell.log_loss
    assert policy.scores["val_auroc"] == cell["val_auroc" if policy.classifier == "judge" else "val_own_auroc"]
    as_on_the_page = ("--cell", cell.cell_id, "--classifier", policy.classifier)
    assert promised.in_words() in call("export", results.folder, "--to", tmp_path / "again", *as_on_the_page).out
    assert policy.prices == TERMS["costs"] and policy.known == ("age", "sex") and policy.classes == ("ill", "well")
    assert policy.actions["lipids"] == ("ldl", "hdl") and policy.categories["sex"] == ("female", "male")


def test_a_method_and_a_budget_narrow_the_recommendation(results, tmp_path):
    policy = exported(results, tmp_path / "policy", "--method", "permutation", "--budget", "78.5")
    assert (policy.method, policy.budget, policy.origin["seed"]) == ("permutation", 78.5, 3)


@pytest.mark.parametrize("query", ["method == 'random'", "method == 'aaco'", "target_cost == 20"])
def test_it_repeats_the_sweep_on_the_test_rows_in_any_order(results, tmp_path, query):
    cell = cell_of(results, f"{query} and seed == 4")
    policy = exported(results, tmp_path / "policy", "--cell", cell.cell_id[:10], "--with-training-rows")
    steps = results.steps(cell_id=cell.cell_id)
    table = clinic().loc[steps.row.unique()]
    assert len(table) > 256, "more than one chunk"
    assert_repeats(policy, table, steps)
    assert_repeats(policy, table.sample(frac=1, random_state=0).iloc[:, ::-1], steps)
    assert list(policy.predict(table).prediction) == list(steps.groupby("row").prediction.last())


def test_it_repeats_test_time_missingness_and_free_actions_on_generated_data(tmp_path):
    data = {"name": "cube_nm", "params": {"train_rows": 96, "validation_rows": 48, "test_rows": 48}}
    spec = {"datasets": [data | {"known_at_random": 2}], "methods": ["random"], "budgets": [3], "seeds": 1}
    results = sweep(spec | {"missingness": {"rates": [0.4], "at": "both"}}, tmp_path / "results")
    policy = exported(results, tmp_path / "policy", "--test-rows", tmp_path / "test.csv")
    with pytest.warns(UserWarning, match="its missingness blocks them"):
        assert_repeats(policy, pd.read_csv(tmp_path / "test.csv", index_col=0), results.steps())


@pytest.mark.parametrize(("classifier", "prefix"), [("judge", ""), ("own", "own_")])
def test_evaluate_gives_the_sweeps_scores_on_its_test_rows(results, tmp_path, classifier, prefix):
    cell = cell_of(results, "method == 'dime' and budget == 26 and seed == 4")
    file, rows = tmp_path / "policy", tmp_path / "rows.csv"
    policy = exported(results, file, "--cell", cell.cell_id, "--classifier", classifier, "--test-rows", rows)
    scores = policy.evaluate(rows).drop(["brier", "calibration_slope"])
    assert list(scores.value) == pytest.approx([cell[prefix + name] for name in scores.index], abs=1e-5)
    assert list(scores.sweep) == pytest.approx(list(scores.value), abs=1e-5) and len(scores) == 9
    assert scores.low.accuracy < scores.value.accuracy < scores.high.accuracy


def test_test_scores_play_no_part_in_the_default(results, tmp_path, monkeypatch):
    chosen, poor = recommend(results).policy.cell_ids[0], results.cells.method == "random"
    rigged = copy.copy(results)
    rigged.cells = results.cells.assign(accuracy=poor * 1.0, mean_cost=~poor * 99.0)
    monkeypatch.setattr("afaray.results.reading.load", lambda _: rigged)
    assert exported(results, tmp_path / "policy").origin["cell_id"] == chosen


def test_a_wide_margin_makes_it_cheaper(results, tmp_path):
    policy = exported(results, tmp_path / "policy", "--margin", 1, "--metric", "auroc")
    cheapest = results.cells.groupby(["method", "budget"], dropna=False).val_mean_cost.transform("mean").idxmin()
    assert policy.origin["method"] == results.cells.method[cheapest] and policy.scores["val_mean_cost"] < 26


def test_it_prints_the_mean_over_seeds_and_ships_the_better_classifier(results, tmp_path, monkeypatch):
    seeds = results.cells.query("method == 'dime' and budget == 26")
    for gain, classifier, prefix in ((0, "judge", ""), (0.01, "own", "own_")):
        rigged = copy.copy(results)
        rigged.cells = results.cells.assign(val_own_accuracy=results.cells.val_accuracy + gain)
        monkeypatch.setattr("afaray.results.reading.load", lambda _, rigged=rigged: rigged)
        for choice in (["--cell", seeds.cell_id.iloc[0]], ["--method", "dime", "--budget", 26]):
            out = call("export", results.folder, "--to", tmp_path / "policy", "--force", *choice).out
            assert afaray.load_policy(tmp_path / "policy").classifier == classifier
            assert f"{seeds[prefix + 'log_loss'].mean():.3f} [" in out and "recommended policy" not in out


def test_dates_units_and_decimal_commas_are_read_as_the_sweep_read_them(tmp_path):
    table = clinic(100)[["troponin", "ldl", "diagnosis"]]
    written = table.assign(
        ldl=table.ldl.map(lambda level: f"{level} mg/dl".replace(".", ",")),
        visit=pd.date_range("2020-01-01", periods=100).strftime("%d/%m/%Y"),
    )
    written.to_csv(tmp_path / "table.csv", sep=";", decimal=",", index=False)
    data = {"path": str(tmp_path / "table.csv"), "target": "diagnosis", "known": ["ldl", "visit"]}
    results = sweep({"datasets": [data], "methods": ["random"], "budgets": [1], "seeds": 1}, tmp_path / "results")
    policy = exported(results, tmp_path / "policy", "--test-rows", tmp_path / "rows.csv")
    assert policy.evaluate(tmp_path / "rows.csv").value.log_loss == pytest.approx(results.cells.log_loss[0], abs=1e-5)
    typed = policy.advise({"ldl": f"{table.ldl[32]} mg/dl", "visit": "02/02/2020", "troponin": table.troponin[32]})
    assert typed.probabilities["ill"] == pytest.approx(policy.predict(tmp_path / "table.csv").probability_ill[32])
    out = call("ask", tmp_path / "policy", stdin="3,4 mmol/l\n130\nsoon\n").out
    assert re.search(r"ldl \[[\d.]+ to [\d.]+ mg/dl\].*a number in mg/dl.*visit \[2020-01-.*not a date", out, re.DOTALL)


def test_evaluate_reads_an_outside_table(results, tmp_path):
    file, other = tmp_path / "policy", tmp_path / "other.csv"
    policy, table = exported(results, file, "--method", "permutation", "--budget", 26), clinic(200, seed=1)
    accuracy = (policy.predict(table, unavailable=["troponin"]).prediction == table.diagnosis).mean()
    table = table.drop(columns="troponin").rename(columns={"diagnosis": "outcome"}).assign(ward="B")
    table.rename(columns=str.upper).to_csv(other, sep=";", decimal=",", index=False)
    lacking = call("evaluate", file, other, "--target", "outcome")
    assert lacking.status == 2 and "troponin" in lacking.err and "--unavailable" in lacking.err
    assert "--target" in call("evaluate", file, other, "--unavailable", "troponin").err
    done = call("evaluate", file, other, "--target", "outcome", "--unavailable", "troponin")
    assert done.status == 0 and "200 rows" in done.out and "take 'ill' as positive" in done.out
    assert f"accuracy {accuracy:.3f} [" in " ".join(done.out.split()) and accuracy < policy.scores["accuracy"] - 0.05


def test_intervals_resample_the_sweeps_units(tmp_path):
    visits = clinic(100).rename_axis("patient").reset_index().iloc[np.arange(800) % 100]
    visits.to_csv(tmp_path / "visits.csv", index=False)
    data = {"path": str(tmp_path / "visits.csv"), "target": "diagnosis", "split_by": "patient"}
    results = sweep({"datasets": [data], "methods": ["random"], "budgets": ["all"], "seeds": 1}, tmp_path / "results")
    policy = exported(results, tmp_path / "policy", "--test-rows", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv", index_col=0)
    assert list(rows.patient) == list(visits.patient.iloc[rows.index])

    by_unit = policy.evaluate(rows).loc["log_loss"]
    with pytest.warns(UserWarning, match="lacks 'patient'"):
        by_row = policy.evaluate(rows.drop(columns="patient")).loc["log_loss"]
    assert (by_unit.n_units, by_row.n_units) == (20, 160)
    # Eight copies of each patient make the rows' interval too narrow by the root of eight.
    assert (by_unit.high - by_unit.low) / (by_row.high - by_row.low) == pytest.approx(8**0.5, rel=0.25)

    first_unlabelled = rows.assign(diagnosis=rows.diagnosis.where(rows.patient != rows.patient.iloc[0]))
    first_unlabelled.rename(columns={"patient": "person"}).to_csv(tmp_path / "later.csv")
    arguments = ("evaluate", tmp_path / "policy", tmp_path / "later.csv", "--split-by")
    assert "over 19 units" in call(*arguments, "person").out and "lacks 'persn'" in call(*arguments, "persn").err


def test_new_categories_and_unlabelled_rows_are_reported(results, tmp_path):
    table = clinic(50, seed=1).query("diagnosis == 'ill'").reset_index(drop=True)
    table.loc[0, "ecg"], table.loc[1, "diagnosis"] = "paced", np.nan
    table.to_csv(tmp_path / "later.csv", index=False)
    exported(results, tmp_path / "policy")
    done = call("evaluate", tmp_path / "policy", tmp_path / "later.csv")
    assert done.status == 0 and f"{len(table) - 1} rows" in done.out and "auroc" not in done.out
    assert "without a label are dropped: 1" in done.err and "paced" in done.err


def test_a_policy_that_holds_training_rows_is_exported_only_with_consent(results, tmp_path, monkeypatch):
    arguments = ("export", results.folder, "--to", tmp_path / "policy", "--force")
    for choice in (["--method", "aaco"], ["--cell", cell_of(results, "method == 'aaco'").cell_id]):
        done = call(*arguments, *choice)
        assert done.status == 2 and "--with-training-rows" in done.err and not list(tmp_path.iterdir())
    rigged, is_aaco = copy.copy(results), results.cells.method == "aaco"
    rigged.cells = results.cells.assign(val_accuracy=is_aaco * 1.0, val_own_accuracy=np.nan)
    rigged.cells["val_mean_cost"] *= ~is_aaco
    monkeypatch.setattr("afaray.results.reading.load", lambda _: rigged)
    assert "aaco at 26 was passed over" in call(*arguments).out
    assert not afaray.load_policy(tmp_path / "policy").carries_rows
    assert "contains training rows" in call(*arguments, "--with-training-rows").err


def test_cautions_about_the_data_are_printed_and_kept(results, tmp_path):
    done = call("export", results.folder, "--to", tmp_path / "policy")
    cautions = afaray.load_policy(tmp_path / "policy").cautions
    assert cautions == list(results.datasets.cautions[0]) and cautions[0] in done.err


def test_an_edited_plug_in_is_refused(results, tmp_path):
    code = results.folder.parent / "clinic_methods.py"
    try:
        code.write_text(PLUG_INS.replace("best(self", "best(-self"))
        assert "has changed" in call("export", results.folder, "--to", tmp_path / "policy", "--method", "Spread").err
    finally:
        code.write_text(PLUG_INS)


def test_a_plug_in_needs_its_code_and_a_state_of_arrays(results, tmp_path):
    file, code = tmp_path / "policy", results.folder.parent / "clinic_methods.py"
    refused = call("export", results.folder, "--to", file, "--method", "Opaque")
    assert refused.status == 2 and "only a pickle" in refused.err and not file.exists()
    assert "--plug-in" in call("export", results.folder, "--to", file, "--method", "Spread").out
    assert "--plug-in FILE.py:Spread" in call("ask", file).err
    assert "not 'Opaque'" in call("ask", file, "--plug-in", f"{code}:Opaque").err
    done = call("ask", file, "--plug-in", f"{code}:Spread", stdin="61\nmale\n")
    assert "Next: lipids" in done.out and not done.err
    (tmp_path / "edited.py").write_text(PLUG_INS.replace("best(self", "best(-self"))
    assert "no longer acts as it did" in call("ask", file, "--plug-in", f"{tmp_path}/edited.py:Spread").err


def test_nothing_is_replaced_unasked(results, tmp_path):
    (file := tmp_path / "thesis.tex").write_text("years of work")
    done = call("export", results.folder, "--to", file)
    assert done.status == 2 and "--force" in done.err and file.read_text() == "years of work"
    with pytest.raises(afaray.InputError, match="overwrite=True"):
        exported(results, file, "--force").save(file)
    assert list(tmp_path.iterdir()) == [file]
    assert "cannot be written" in call("export", results.folder, "--to", file / "policy").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cell", "nonsense"], "unknown cell"),
        (["--method", "dim"], "Did you mean 'dime'"),
        (["--dataset", "ward"], "Choose from: clinic"),
        (["--method", "aaco", "--budget", 7], "Choose from: 26."),
        (["--method", "random", "--classifier", "own"], "own"),
        (["--classifier", "jury"], "judge, own"),
        (["--cell", "a", "--method", "dime"], "names one cell already"),
    ],
)
def test_bad_options_are_named(results, tmp_path, options, message):
    done = call("export", results.folder, "--to", tmp_path / "policy", *options)
    assert done.status == 2 and message in done.err and not list(tmp_path.iterdir())


def test_a_table_that_changed_since_the_run_is_refused(results, tmp_path):
    table = results.folder.parent / "clinic.csv"
    kept = shutil.copy(table, tmp_path)
    try:
        clinic(seed=9).to_csv(table, index=False)
        assert "has changed" in call("export", results.folder, "--to", tmp_path / "policy").err
    finally:
        shutil.copy(kept, table)


def test_using_a_policy_or_the_estimator_imports_no_ray(results, tmp_path):
    exported(results, tmp_path / "policy", "--method", "aaco", "--with-training-rows")
    code = """
import pickle, sys, afaray, cloudpickle, pandas
afaray.AcquisitionClassifier
pickle.load = pickle.loads = cloudpickle.loads = None
policy = afaray.load_policy(sys.argv[1])
print(policy.advise({"age": 50}).stop, len(policy.predict(pandas.read_csv(sys.argv[2], nrows=9))), "ray" in sys.modules)
"""
    arguments = [sys.executable, "-c", code, tmp_path / "policy", results.folder.parent / "clinic.csv"]
    assert subprocess.run(arguments, capture_output=True, text=True, check=True).stdout == "False 9 False\n"
