"""Sweeps whose methods, budgets, seeds and missingness differ between data sets."""

import pytest

from afaray import report
from tests.report.folders import Made

PARTS = (
    {"datasets": ["small"], "methods": ["random", "dime", "fact"]},
    {"datasets": ["wide"], "methods": ["fact", "mlp"]},
)


def ragged(folder, unfinished):
    """`small` has missingness in training and no budget for everything; `wide` has it at test, and two seeds."""

    def change(cell):
        dataset, method, condition = cell["dataset"], cell["method"], (cell["mechanism"], cell["missing_rate"])
        if dataset == "small":
            few_budgets = method == "random" and cell["budget"] == 2
            not_mar = method == "fact" and condition[0] == "mar"
            if method == "mlp" or cell["budget"] == 8 or condition[1] == 0.8 or few_budgets or not_mar:
                return "unplanned"
            return "missing" if unfinished and (method, cell["budget"], cell["seed"]) == ("dime", 2, 2) else None
        if cell["missing_rate"]:
            cell["missing_at"] = "test"
        return "unplanned" if method in ("random", "dime") or condition[1] == 0.7 or cell["seed"] == 2 else None

    conditions = (("mcar", 0.7), ("mar", 0.7), ("mcar", 0.8))
    methods = ("random", "dime", "fact", "mlp")
    return Made(methods, ("small", "wide"), missingness=conditions, change=change, parts=PARTS, n_test=1).study(folder)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return ragged(tmp_path_factory.mktemp("results"), unfinished=False)


def test_what_no_part_names_is_not_missing_while_cells_remain(tmp_path):
    study = ragged(tmp_path, unfinished=True)
    assert study.sweep.partial and set(report.score_table(study).data.state) == {"finished"}
    assert set(report.area_table(study).data.query("dataset == 'wide'").method) == {"fact", "mlp"}
    assert "Nothing is finished" not in report.score_table(study.but(datasets=["wide"])).caption


def test_a_part_with_fewer_seeds_lacks_none(study):
    points = report.hard_budgets(study).data
    assert set(points.n) == {2, 3} and points.complete.all() and report.retention_by_group(study).data.complete.all()


def test_a_method_with_fewer_budgets_gets_no_area_and_is_named(tmp_path):
    def change(cell):
        return "unplanned" if cell["method"] == "ol" and cell["budget"] != 4 else None

    table = report.area_table(Made(("random", "dime", "ol"), budgets=(2, 4, 6), change=change).study(tmp_path))
    assert list(table.data.method) == ["random", "dime"] and "budgets or seeds: ol." in table.caption


def test_the_families_are_compared_at_the_highest_rate_in_training(study):
    chart = report.change_by_family(study)
    assert set(chart.data.datasets) == {"small"} and "only some hold fact" in chart.caption


def test_a_method_has_no_point_under_a_mechanism_that_it_did_not_run(study):
    assert set(report.missing_rates(study).data.query("kind == 'MAR in training'").method) == {"random", "dime"}


def test_f_acts_table_keeps_to_the_data_sets_with_all_features_on_offer(study):
    assert report.full_data_table(study).header[1:-2] == ["wide"]
    both = report.full_data_table(study.but(datasets=["small", "wide"]))
    assert both.rows[0][2] == both.rows[3][1] == both.rows[3][3] == "-" and "missing" not in both.markdown()
