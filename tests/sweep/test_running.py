"""Whole sweeps on real Ray: protocol rules 5 to 9, and the tables."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import afaray
from afaray.results.schema import SCHEMAS
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.stages import views
from tests.sweeps import assert_same_rows, command, computed

N_ROWS = 1400  # more than one chunk of test rows, and of training rows


def write_table(path):
    random = np.random.default_rng(0)
    sick = random.random(N_ROWS) < 0.3
    frame = pd.DataFrame(random.normal(sick[:, None] * [1.5, 1, 0.5, 0], 1).round(3), columns=["a", "b", "c", "noise"])
    frame["ward"] = np.where(random.random(N_ROWS) < 0.3 + 0.4 * sick, "north", "south")
    frame["b"] = frame.b.mask(random.random(N_ROWS) < 0.1)
    frame.assign(diagnosis=np.where(sick, "sepsis", "well")).to_csv(path, index=False)


def spec_for(folder, **changes):
    data = {"path": str(folder / "clinic.csv"), "target": "diagnosis", "positive": "sepsis"}
    return {
        "datasets": [data | {"costs": {"a": 2}, "default_cost": 1, "empty": "block"}],
        "methods": [
            "random",
            {"name": "permutation", "target_costs": [3]},
            {"name": "dime", "params": {"steps": 60}, "target_costs": [2.5]},
            {"name": "aaco", "params": {"neighbours": 5}},
            {"name": "odin_mf", "params": {"steps": 10}, "alphas": []},
        ],
        "budgets": [3, "all"],
        "alphas": [0.03],
        "missingness": {"rates": [0, 0.4], "at": "both"},
        "seeds": 2,
        "keep_probabilities": True,
        "references": False,
    } | changes


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    write_table(folder / "clinic.csv")
    return folder


@pytest.fixture(scope="module")
def results(home):
    before = dict(os.environ)
    results = afaray.run(spec_for(home), out=home / "reference", cpus=2, quiet=True)
    assert results.failures.empty, results.failures.traceback.iloc[0]
    assert len(results.cells) == 64 and dict(os.environ) == before
    return results


def test_one_cpu_with_shards_and_fewer_cells_gives_the_same_rows(home, results, tmp_path):
    spec = spec_for(home, seeds=[1], shards=2)
    spec["methods"].reverse()
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    done = command("run", tmp_path / "spec.yaml", "--out", tmp_path / "out", "--cpus", 1)
    assert done.returncode == 0, done.stderr
    assert len(afaray.load(tmp_path / "out").cells) == 32
    assert_same_rows(tmp_path / "out", results.folder)


def test_the_tables_open_in_pandas_with_the_designs_columns(results):
    for table, schema in SCHEMAS.items():
        assert list(pd.read_parquet(results.folder / table).columns) == schema.names
    cells = results.cells
    assert (cells.own_accuracy.notna() == (cells.method == "dime")).all() and cells.error_cost.isna().all()
    assert (cells.n_test == 280).all() and cells.val_auroc.notna().all() and (cells.val_auroc != cells.auroc).any()
    assert results.datasets.iloc[0][["actions", "prices"]].map(list).tolist() == [
        ["a", "b", "c", "noise", "ward"],
        [2, 1, 1, 1, 1],
    ]


def test_each_cells_scores_follow_from_its_steps(home, results):
    source = pd.read_csv(home / "clinic.csv")
    prices, steps = {"a": 2, "b": 1, "c": 1, "noise": 1, "ward": 1}, results.steps()
    assert (steps.true_class == source.diagnosis[steps.row].to_numpy()).all()
    assert (steps.action.isna() == (steps.step == 0)).all()
    assert (steps.action.map(prices).fillna(0).groupby([steps.cell_id, steps.row]).cumsum() == steps.total_cost).all()
    assert source.b[steps.row[steps.action == "b"]].notna().all()
    for cell in results.cells.itertuples():
        last = steps[steps.cell_id == cell.cell_id].groupby("row").tail(1)
        curve = results.curves[results.curves.cell_id == cell.cell_id].iloc[-1]
        assert cell.accuracy == curve.accuracy == (last.prediction == last.true_class).mean()
        assert cell.mean_cost == pytest.approx(last.total_cost.mean())
        assert cell.auroc == pytest.approx(
            metrics.roc_auc_score(last.true_class == "sepsis", last.probabilities.str[0])
        )
        assert not last.total_cost.max() > cell.budget


def test_a_seed_gives_every_method_the_same_rows_masks_and_judge(results):
    everything = results.cells[results.cells.budget == 6]
    for _, cells in everything.groupby(["seed", "missing_rate"]):
        assert len(cells) == 5 and cells.log_loss.max() - cells.log_loss.min() < 1e-6
        bought = {
            frozenset(map(tuple, results.steps(["row", "action"], cell_id=one).dropna().values))
            for one in cells.cell_id
        }
        assert len(bought) == 1
    assert set(results.steps(seed=0).row) != set(results.steps(seed=1).row)


def test_each_stage_is_computed_once_and_keeps_its_curve(results):
    stages = results.stages
    assert len(pd.read_parquet(results.folder / "stages")) == len(stages) == len(list(results.folder.glob("trained/*")))
    assert stages.name.value_counts()[["classifier", "dime", "odin_mf"]].tolist() == [4, 4, 8]
    assert (stages[stages.name.isin(["classifier", "dime", "odin_mf"])].learning_curves.map(len) > 1).all()
    assert {ranking[-1] for ranking in stages.ranking.dropna()} <= {"noise", "c"}


def test_the_realised_rate_is_stored(results):
    rates = results.cells.groupby("missing_rate").realised_rate
    assert rates.max()[0] == 0 and rates.min()[0.4] > 0.38 and rates.max()[0.4] < 0.42


def test_a_target_cost_finds_its_alpha_on_validation_rows(results):
    cells = results.cells[results.cells.target_cost.notna()]
    assert cells.alpha.notna().all() and cells.budget.isna().all()
    assert (cells.target_met == ((cells.val_mean_cost / cells.target_cost - 1).abs() <= 0.1)).all()
    assert cells[cells.method == "dime"].target_met.all()


def test_the_summary_is_the_mean_and_interval_over_seeds(results):
    summary = results.summary()
    assert len(summary) == 32 and (summary.n_seeds == 2).all()
    assert results.cells.query("budget == 3 and missing_rate == 0").groupby("method").accuracy.nunique().max() > 1
    for row in summary.query("budget == 3 and missing_rate == 0").itertuples():
        values = results.cells.query("method == @row.method and budget == 3 and missing_rate == 0").accuracy
        assert (row.metric, row.mean) == ("accuracy", values.mean()) and row.low < row.high
        if values.nunique() > 1:
            assert [row.low, row.high] == pytest.approx(np.clip(afaray.interval(values), 0, 1))


def test_editing_the_spec_back_and_forth_recomputes_nothing(home, results, tmp_path, monkeypatch, capsys):
    monkeypatch.delattr("afaray.sweep.run.execute")
    out = shutil.copytree(results.folder, tmp_path / "out")
    fewer = afaray.run(spec_for(home, methods=[{"name": "random", "label": "dice"}], seeds=1), out=out)
    assert set(fewer.cells.method) == {"dice"} and len(fewer.cells) == 6
    assert len(pd.read_parquet(out / "superseded" / "cells")) == 64 and "Superseded: 64" in capsys.readouterr().err
    assert len(afaray.run(spec_for(home), out=out).cells) == 64
    assert_same_rows(out, results.folder)


def test_test_rows_only_score(home, results, monkeypatch):
    def spoiled(dataset, view, honest=views.masked_split):
        masked = honest(dataset, view)
        masked.split.test.values.mul_(-100)
        masked.split.test.labels.copy_(1 - masked.split.test.labels)
        return masked

    monkeypatch.setattr("afaray.sweep.stages.worker.masked_split", spoiled)
    methods = [spec_for(home)["methods"][2]]
    plan = make_plan(spec_for(home, methods=methods, budgets=[], alphas=[], seeds=1))
    cell, _ = computed(plan.datasets[0].dataset, plan.cells[0])
    honest = results.cells.set_index("cell_id").loc[cell["cell_id"]]
    assert cell["accuracy"] != honest.accuracy
    assert all(cell[key] == honest[key] for key in ("alpha", "val_log_loss", "val_own_log_loss", "val_mean_cost"))
