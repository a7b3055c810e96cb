"""The modules in analysis/, and the F-Act paper's tables and figures."""

import runpy
import sys

import pandas as pd
import pytest

from afaray import report
from tests.report.folders import Made
from tests.sweeps import ROOT

MODULES = sorted(path.stem for path in (ROOT / "analysis").glob("f*.py"))
CONDITIONS = (("mcar", 0.7), ("mar", 0.7), ("mnar_logistic", 0.7))
METHODS = ("lasso", "fact_selected_only", "fact")
MADE = Made(METHODS, alphas=(0.0,), missingness=CONDITIONS, missing_at="test", n_test=2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return MADE.study(tmp_path_factory.mktemp("results"), classifier="own", metric="f1_weighted")


def run(monkeypatch, module, *arguments):
    monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        runpy.run_module(f"analysis.{module}", run_name="__main__")
    return stop.value.code


@pytest.mark.parametrize("module", MODULES)
def test_each_module_is_one_command(study, monkeypatch, tmp_path, module):
    monkeypatch.setattr(report.Chart, "render", lambda chart, suffix: suffix.encode())
    assert run(monkeypatch, module, study.results.folder, "--out", tmp_path) == 0
    suffixes = {".csv", ".md", ".tex"} if "table" in module else {".csv", ".pdf", ".svg", ".png"}
    assert {path.suffix for path in tmp_path.glob(f"{module}*")} == suffixes
    assert all(len(pd.read_csv(path)) > 1 for path in tmp_path.glob("*.csv"))


def test_a_module_says_what_the_sweep_lacks(monkeypatch, tmp_path, capsys):
    assert run(monkeypatch, "figure_5_2", Made(n_test=1).write(tmp_path)) == 2
    assert "Add `alphas:`" in capsys.readouterr().err


def test_table_1_has_the_papers_form_and_takes_alpha_0_before_everything(study):
    table = report.full_data_table(study.but(intervals="thesis"))
    scores = 100 * study.results.cells.query("method == 'fact' and alpha == 0").own_f1_weighted
    assert table.rows[2][:2] == ["fact", f"{scores.mean():.2f} ± {scores.std():.2f}"]
    assert [row[-1] for row in table.rows] == ["1", "4", "1"] and table.rows[0][2].startswith("3.00")
    assert table.data.spend[0] == "alpha 0"


def test_table_3_has_validation_and_test_rows(study):
    found = report.intervention_table(study).data.set_index(["rows", "method"])["mean"]
    means = study.results.cells.query("alpha == 0").groupby("method").mean(numeric_only=True)
    assert found["validation"].to_dict() == pytest.approx(means.val_own_f1_weighted[list(METHODS[1:])].to_dict())
    assert found["test"].to_dict() == pytest.approx(means.own_f1_weighted[list(METHODS[1:])].to_dict())


def test_table_3_is_not_made_of_two_entries_that_both_intervene(tmp_path):
    with pytest.raises(report.Unsupported, match="selected_only"):
        report.intervention_table(Made(("fact[omega=1]", "fact[omega=2]"), n_test=1).study(tmp_path))


def test_figure_3s_baseline_is_picked_on_validation_rows_and_has_the_seeds_of_the_curve(tmp_path):
    def change(cell):
        if cell["method"] == "mlp":
            cell.update(own_accuracy=0.99, val_own_accuracy=0.5)
        return "failed" if (cell["method"], cell["seed"]) == ("fact", 0) else None

    study = Made(("lasso", "mlp", "fact"), budgets=(8,), change=change, n_test=1).study(tmp_path, classifier="own")
    expected = study.results.cells.query("method == 'lasso' and seed > 0").own_accuracy.mean()
    assert report.interventions(study).data.best_baseline[0] == pytest.approx(expected)


def test_figure_2_starts_at_nothing_missing(study):
    assert sorted(report.missing_at_random(study).data.query("method == 'fact' and kind == 'MCAR'").x) == [0, 70]
    assert report.missing_by_choice(study).data.query("method == 'fact'").x.tolist() == [75, 50, 0]


def test_figure_2a_buys_all_that_is_left_where_it_can(tmp_path):
    def change(cell):
        if cell["mechanism"] == "mar":
            cell.update(mechanism="mcar", budget=8, train_budget=8)

    study = Made(missingness=CONDITIONS[:2], missing_at="test", change=change, seeds=1, n_test=1).study(tmp_path)
    assert set(report.missing_at_random(study).data.budget) == {8}


def test_figure_3_counts_from_the_end_of_the_core(study):
    line = report.interventions(study).data.query("method == 'fact'")
    everything = study.results.cells.query("budget == 8").groupby("method").own_f1_weighted.mean()
    assert line.x.tolist() == list(range(7))
    assert line["mean"].iloc[0] == pytest.approx(everything["fact"] - 0.9 + MADE.score("fact", 2))
    assert line.best_baseline.iloc[0] == pytest.approx(everything["lasso"])
