"""Sweeps that lack something, and choices that make no sense."""

import numpy as np
import pytest

from afaray import InputError, report
from afaray.report import contents, findings
from tests.report.folders import Made

THREE = ("random", "dime", "ol")


def lose(fate, **where):
    return lambda cell: fate if all(cell[key] == value for key, value in where.items()) else None


@pytest.mark.parametrize("fate", ["failed", "missing"])
def test_a_lost_policy_shows_as_such_and_breaks_its_line(tmp_path, fate):
    study = Made(change=lose(fate, method="dime", budget=4), n_test=1).study(tmp_path)
    assert [row[3] for row in report.score_table(study).rows if row[1:3] == ["4", "dime"]] == [fate]
    chart = report.hard_budgets(study)
    assert chart.figure.get_suptitle() == "Partial sweep: 15 of 18 cells." and "missing for dime" in chart.caption
    joined = sorted(line.get_xdata().tolist() for line in chart.figure.axes[0].lines if line.get_linewidth())
    assert joined == [[2], [2, 4, 8], [8]]


def test_a_point_that_lacks_a_seed_is_hollow_and_is_paired_on_the_seeds_that_it_has(tmp_path):
    study = Made(change=lose("missing", method="random", budget=2, seed=0), n_test=1, noise=0.002).study(tmp_path)
    chart = report.hard_budgets(study)
    assert [line.get_xdata().tolist() for line in chart.figure.axes[0].lines if line.get_mfc() == "white"] == [[2]]
    scores = study.results.cells.query("budget == 2 and seed > 0").groupby("method").accuracy.mean()
    assert report.score_table(study).data.difference.iloc[0] == pytest.approx(scores["random"] - scores["dime"])
    assert report.area_table(study).data.n.tolist() == [2, 2]


def test_no_average_covers_different_data_sets(tmp_path):
    conditions, change = (("mcar", 0.5),), lose("failed", method="ol", dataset="c")
    study = Made((*THREE, "jafa", "aaco"), ("a", "b", "c"), missingness=conditions, change=change, n_test=1).study(
        tmp_path
    )
    table = report.standings(study)
    assert "ol" not in set(table.data.method) and table.caption.endswith("the same cells: ol.")
    pooled = report.retention_by_group(study)
    assert (
        pooled.data["mean"].isna().tolist() == [False, False, True, False, False] and "missing for ol" in pooled.caption
    )
    families = report.change_by_family(study)
    assert set(families.data.datasets) == {"a, b, c"} and "6 of 42 are left out" in families.caption
    assert report.full_data_table(study).rows[2][3:5] == ["missing", "missing"]


def test_a_data_set_and_a_method_without_a_finished_cell_are_named_in_every_caption(tmp_path):
    def change(cell):
        return "failed" if cell["dataset"] == "c" or cell["method"] == "ol" else None

    study = Made(THREE, ("a", "b", "c"), change=change, seeds=2, n_test=1).study(tmp_path)
    for build in (report.standings, report.area_table, report.recommendations, report.full_data_table):
        caption = build(study).caption
        assert caption.startswith("Partial sweep: 24 of 54") and caption.endswith("Nothing is finished for c and ol.")
    assert "over a and b;" in caption
    assert "Nothing is finished for c and ol." in report.differences(study).caption
    with pytest.raises(report.Unsupported, match="No cell of the chosen methods and data sets is finished"):
        report.score_table(study.but(methods=["ol"]))


def test_a_trajectory_that_failed_on_one_data_set_is_named(tmp_path):
    study = Made(datasets=("a", "b"), change=lose("failed", method="dime", dataset="b"), n_test=1).study(tmp_path)
    assert "Points are missing for dime." in report.trajectories(study).caption


@pytest.mark.parametrize("build", [report.missing_rates, report.retention, report.retention_by_group])
def test_a_rate_at_which_every_method_failed_breaks_the_line(tmp_path, build):
    rates = tuple(("mcar", rate) for rate in (0.3, 0.5, 0.7))
    chart = build(Made(("dime",), missingness=rates, change=lose("failed", missing_rate=0.5), n_test=1).study(tmp_path))
    assert chart.data.x[chart.data["mean"].isna()].tolist() == [50] and "missing for dime" in chart.caption
    assert not any({30, 70} <= set(line.get_xdata()) for line in chart.figure.axes[0].lines if line.get_linewidth())


def test_a_seed_without_a_test_score_leaves_the_others(tmp_path):
    made = Made(change=lambda cell: cell.update(accuracy=None) if cell["seed"] == 0 else None, n_test=1)
    study = made.study(tmp_path, margin=0.05)
    found = report.recommendations(study).data.iloc[0]
    expected = study.results.cells.query("method == 'dime' and budget == 4").accuracy.mean()
    assert (found["mean"], found.n) == (pytest.approx(expected), 2)
    assert report.frontier(study).data.query("recommended")["mean"].tolist() == [pytest.approx(expected)]


def test_the_frontier_compares_policies_on_the_same_seeds(tmp_path):
    def change(cell):
        if cell["seed"] < 2:
            return None
        cell["val_accuracy"] = 2.0
        return None if (cell["method"], cell["budget"]) == ("random", 2) else "missing"

    points = report.frontier(Made(change=change, n_test=1).study(tmp_path)).data
    assert points.query("on_frontier and budget < 8").method.tolist() == ["dime", "dime"]


def test_a_budget_that_only_a_later_data_set_has(tmp_path):
    def change(cell):
        return "missing" if cell["budget"] == 2 and cell["dataset"] != "e" else None

    study = Made(datasets=tuple("abcde"), change=change, seeds=1, n_test=1).study(tmp_path, budget=2)
    assert "trajectories" in [item.name for item in contents.contents(study, contents.drawn(study))]


def test_a_sweep_that_only_buys_everything_does_not_claim_that_nothing_can_be_saved(tmp_path):
    study = Made(budgets=(8,), n_test=1).study(tmp_path)
    assert "cannot tell them apart" in findings.on_dataset(study, "clinic").headline
    assert "use " in findings.on_dataset(study.but(classifier="own"), "clinic").headline


def test_one_seed_gets_no_interval_anywhere(tmp_path):
    study = Made(THREE, ("a", "b"), missingness=(("mar", 0.5),), seeds=1, n_test=1).study(tmp_path)
    builders = report.score_table, report.area_table, report.standings, report.recommendations, report.retention
    for build in (*builders, report.retention_by_group, report.change_by_family, report.full_data_table):
        built = build(study)
        assert np.isnan(built.data.filter(regex="low|high").to_numpy(float)).all(), build
        assert "no interval" in built.caption, build
    assert any(text.startswith("One seed") for text in findings.cautions(study, []))


def test_a_missing_baseline_gets_a_plain_message(tmp_path):
    study = Made(missingness=(("mcar", 0.5),), change=lose("missing", missing_rate=0), n_test=1).study(tmp_path)
    with pytest.raises(report.Unsupported, match=r"Add 0 to `missingness"):
        report.retention(study)
    assert any("full-data baseline" in text for text in findings.cautions(study, []))
    assert report.hard_budgets(study).data.panel[0] == "clinic, mcar 0.5 at train"


def test_a_method_without_its_own_classifier_is_named(tmp_path):
    made = Made(change=lambda cell: cell.update(own_accuracy=None) if cell["method"] == "random" else None, n_test=1)
    assert "not shown: random" in report.hard_budgets(made.study(tmp_path, classifier="own")).caption


@pytest.mark.parametrize(("low", "warned"), [(0.66, True), (0.505, False)])
def test_the_pattern_of_empty_cells_is_warned_of_only_when_it_beats_chance(tmp_path, low, warned):
    facts = {"pattern_auroc": 0.7, "pattern_low": low, "availability": [1.0] * 7 + [0.25]}
    study = Made(facts=facts, n_test=1).study(tmp_path)
    assert any("pattern of empty cells" in text for text in findings.cautions(study, [])) == warned


def test_the_saving_is_measured_from_what_everything_really_cost(tmp_path):
    def discount(cell):
        cell["mean_cost"] = cell["val_mean_cost"] = min(cell["mean_cost"], 5)

    study = Made(change=discount, n_test=1).study(tmp_path, margin=0.05)
    assert "80 % of what buying everything costs (5)" in findings.on_dataset(study, "clinic").details[0]


def test_a_policy_is_not_compared_with_itself(tmp_path):
    study = Made(budgets=(), alphas=(0.02, 0.1), n_test=1).study(tmp_path)
    assert report.recommendations(study).data.difference.isna().all()


def test_a_sweep_without_a_finished_cell(tmp_path):
    with pytest.raises(InputError, match=r"no finished cell \(18 failed\)"):
        Made(change=lose("failed")).study(tmp_path)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"methods": ["dim"]}, "Did you mean 'dime'"),
        ({"datasets": ["cube"]}, "unknown data set"),
        ({"metric": "f1"}, "unknown metric"),
        ({"metric": "auroc"}, "No finished cell of those chosen has the auroc"),
        ({"classifier": "shared"}, "unknown classifier"),
        ({"highlight": "dime", "methods": ["random"]}, "unknown method to highlight"),
        ({"names": {"dime": "random"}}, "Two labels"),
        ({"width": 800}, "in inches"),
        ({"margin": -1}, "0 or more"),
        ({"budget": 3}, "The hard budgets are: 2, 4, 8"),
        ({"intervals": "sd"}, "seeds, thesis"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(tmp_path, choice, message):
    with pytest.raises(InputError, match=message):
        report.write_report(Made(seeds=1, n_test=1).study(tmp_path, **choice))
    assert not (tmp_path / "report").exists()
