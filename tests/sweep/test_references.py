"""The cells that a sweep adds for a user's table, and the verdict that the terminal, the page and `export` give."""

import pytest

from afaray.cli.summary import print_verdicts
from afaray.report import Study, frontier, most_bought, recommendations, references, subgroups
from afaray.report.findings import cautions, on_dataset
from afaray.results.labels import EVERYTHING, NOTHING, PANEL
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.plan.select import select
from tests.deploy.clinic import TERMS, call, clinic, sweep
from tests.quick import short_training

TABLE = {"data": clinic(500), "target": "diagnosis", **TERMS}
SPEC = {"datasets": [TABLE], "methods": ["random"], "budgets": [20], "seeds": 1, "references": True}


def added(**changes):
    cells = make_plan(SPEC | changes).cells
    return [(cell.coordinates["method"], cell.budget.limit) for cell in cells if cell.is_reference]


def test_a_table_gets_nothing_panels_and_everything():
    panels = [(PANEL, budget) for budget in (20, 78.5, 15.7, 31.4, 47.1, 62.8)]
    assert added() == [(NOTHING, 0), *panels, (EVERYTHING, 78.5)]
    assert added(missingness={"rates": [0, 0.3]}) == added()
    assert {(NOTHING, 0), (PANEL, 31.4), (EVERYTHING, 78.5)} < set(added(budgets=[], alphas=[0.01]))


def test_what_the_spec_has_is_not_added_again():
    methods = [{"name": "panel", "budgets": [0, 20]}, {"name": "fixed", "budgets": ["all"]}]
    assert set(added()) - set(added(methods=methods)) == {(NOTHING, 0), (PANEL, 20), (EVERYTHING, 78.5)}


def test_they_can_be_turned_off_and_built_in_sets_have_none():
    assert added(references=False) == added(datasets=["cube"]) == []
    assert not any(cell.is_reference for cell in select(make_plan(SPEC), "method=random"))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Troponin alone tells nearly all."""
    table = {"data": clinic(500)[["sex", "troponin", "pulse", "diagnosis"]], "target": "diagnosis"}
    table |= {"known": ["sex"], "costs": {"troponin": 20, "pulse": 30}, "report_by": ["sex"]}
    with short_training():
        return sweep(SPEC | {"datasets": [table], "budgets": ["all"]}, tmp_path_factory.mktemp("results"))


def test_the_tables_and_counts_are_those_of_the_spec(results):
    assert results.cells.method.tolist() == results.summary().method.tolist() == ["random"]
    assert set(results.steps().cell_id) == set(results.curves.cell_id) == set(results.cells.cell_id)
    assert set(results.references.method) == {NOTHING, PANEL, EVERYTHING}
    assert call("status", results.folder).out.startswith("1 cells: 1 done, 0 failed, 0 remaining")
    assert (
        "1 cells: 1 done, 0 to do" in call("plan", results.folder / "resolved-spec.yaml", "--out", results.folder).out
    )


def test_the_page_the_terminal_and_export_recommend_the_same_panel(results, tmp_path, capsys):
    study = Study(results)
    finding = on_dataset(study, "data")
    assert finding.headline.startswith("On data, use the panel of troponin. For each 1,000 cases")
    assert references(study).data[["kind", "cost"]].values.tolist() == [
        ["nothing", 0],
        ["panel", 20],
        ["everything", 50],
    ]
    assert not any("reference" in caution or "finished" in caution for caution in cautions(study, ["data"]))
    assert all(len(build(study).data) for build in (frontier, subgroups, most_bought))
    print_verdicts(results)
    assert "Recommended: the panel of troponin." in capsys.readouterr().out
    exported = call("export", results.folder, "--to", tmp_path / "policy.safetensors")
    assert "the panel of troponin" in exported.out and recommendations(study).data.cell_id[0] in exported.out
