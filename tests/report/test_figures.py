"""What the figures draw, on folders whose true scores are known."""

import io
import re

import numpy as np
import pytest
from matplotlib.image import imread
from scipy import stats

from afaray import InputError, report
from tests.report.folders import Made

CONDITIONS = (("mcar", 0.3), ("mcar", 0.7), ("mar", 0.7))
MADE = Made(("random", "dime", "ol"), ("cube", "clinic"), alphas=(0.01, 0.1), missingness=CONDITIONS, n_test=2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return MADE.study(tmp_path_factory.mktemp("results"))


def seeds_of(study, column="accuracy", rate=0, **where):
    cells = study.results.cells.query("missing_rate == @rate")
    return cells[(cells[list(where)] == list(where.values())).all(axis=1)].sort_values("seed")[column].to_numpy()


def legend(chart):
    (box,) = chart.figure.legends
    return {text.get_text(): handle for text, handle in zip(box.get_texts(), box.legend_handles, strict=True)}


def test_hard_budgets_draws_each_methods_means_with_students_interval(study):
    chart = report.hard_budgets(study)
    scores = [seeds_of(study, dataset="cube", method="dime", budget=budget) for budget in (2, 4, 8)]
    colour = legend(chart)["dime"].get_color()
    (line,) = [line for line in chart.figure.axes[0].lines if line.get_color() == colour and line.get_linewidth()]
    assert line.get_xydata() == pytest.approx(np.column_stack([(2, 4, 8), np.mean(scores, 1)]))
    point = chart.data.query("dataset == 'cube' and method == 'dime' and budget == 2").iloc[0]
    expected = stats.t.interval(0.95, 2, scores[0].mean(), stats.sem(scores[0]))
    assert (point.low, point.high) == pytest.approx(expected, abs=0.001)
    assert "95 % intervals from resampling 3 seeds" in chart.caption


def test_the_thesiss_rule_is_one_deviation_and_is_labelled(study):
    chart = report.two_way_bars(study.but(intervals="thesis", classifier="own"))
    point, where = chart.data.iloc[0], {"dataset": "cube", "method": "random", "alpha": 0.01}
    assert point.high - point["mean"] == pytest.approx(seeds_of(study, "own_accuracy", **where).std(ddof=1))
    assert point.cost_high - point.cost == pytest.approx(0.1)
    assert "not a 95 % interval" in chart.caption


def test_a_method_keeps_its_look_whatever_is_chosen_and_differs_without_colour(study):
    every = legend(report.soft_budgets(study))
    chosen = legend(report.trajectories(study.but(methods=["ol", "dime"], names={"dime": "DIME"}, highlight="dime")))
    assert list(chosen) == ["ol", "DIME"]
    assert (chosen["ol"].get_color(), chosen["ol"].get_marker()) == (every["ol"].get_color(), every["ol"].get_marker())
    assert chosen["DIME"].get_linewidth() > 1.5 * chosen["ol"].get_linewidth()
    assert len({handle.get_marker() for handle in every.values()}) == 3


def test_files_have_the_width_asked_for_and_no_type_3_font(study):
    chart = report.frontier(study.but(width=3.25, datasets=["cube"]))
    pdf = chart.render("pdf")
    assert b"/Type3" not in pdf and b"/CIDFontType2" in pdf
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == 3.25 * 72
    assert imread(io.BytesIO(chart.render("png"))).shape[1] == 650


def test_twenty_methods_with_long_names_stay_inside_a_narrow_figure(tmp_path):
    methods = tuple(f"aaco_mask_aware[neighbours={number},subsets=100]" for number in range(20))
    chart = report.hard_budgets(Made(methods, budgets=(2, 4), seeds=2, n_test=1).study(tmp_path, width=3.25))
    chart.render("svg")
    key, panel = chart.figure.legends[0].get_window_extent(), chart.figure.axes[0].get_tightbbox()
    assert key.x0 >= 0 and key.x1 <= chart.figure.bbox.x1 and key.y1 <= panel.y0
    assert len(legend(chart)) == len({handle.get_color() for handle in legend(chart).values()}) == 20


def test_trajectories_end_at_the_largest_budget_short_of_everything(study):
    line = report.trajectories(study).data.query("dataset == 'cube' and method == 'ol'")
    assert line.x.tolist() == [0, 1, 2, 3, 4]
    assert line["mean"].iloc[-1] == pytest.approx(seeds_of(study, dataset="cube", method="ol", budget=4).mean())


def test_the_frontier_holds_no_policy_that_a_cheaper_one_beats(study):
    points = report.frontier(study).data.query("dataset == 'cube'")
    for point in points.itertuples():
        rivals = points[(points.val_mean_cost <= point.val_mean_cost) & (points.val_score > point.val_score)]
        assert point.on_frontier == rivals.empty
    assert points.recommended.sum() == 1


@pytest.mark.parametrize(("metric", "power"), [("accuracy", 1), ("log_loss", -1)])
def test_retention_is_of_the_same_policy_with_full_data(study, metric, power):
    points = report.retention(study.but(metric=metric), "mar").data.set_index(["dataset", "method"])
    where = {"dataset": "cube", "method": "ol", "budget": 4}
    share = seeds_of(study, metric, 0.7, mechanism="mar", **where).mean() / seeds_of(study, metric, **where).mean()
    assert len(points) == 6 and points.loc[("cube", "ol"), "mean"] == pytest.approx(100 * share**power)


def test_a_group_pools_its_data_sets_by_either_rule(study):
    each = report.retention(study, "mar").data.query("method == 'ol'")["mean"]
    ours, theirs = (report.retention_by_group(study.but(intervals=rule)) for rule in ("seeds", "thesis"))
    first, second = (chart.data.query("panel == 'Real, MAR' and method == 'ol'").iloc[0] for chart in (ours, theirs))
    assert [first["mean"], second["mean"]] == pytest.approx([each.mean()] * 2)
    assert (first.n, first.resampled, second.n, second.resampled) == (
        6,
        "seeds within 2 data sets",
        2,
        "data set means",
    )
    assert "thesis's rule" in theirs.caption and first.spends == "cube: 4; clinic: 4"


@pytest.mark.parametrize(("rule", "n"), [("seeds", 6), ("thesis", 12)])
def test_families_are_pooled_at_the_highest_rate(study, rule, n):
    chart = report.change_by_family(study.but(intervals=rule), families={"rl": "myopic"})
    point = chart.data.query("panel == 'Real, MCAR' and row == 'myopic'").iloc[0]
    assert (point.methods, point.n) == ("dime, ol", n)
    assert point["mean"] == pytest.approx(-100 * 0.05 * 0.7 * (2.5 + 4) / 2, abs=0.5)


def test_the_change_in_a_loss_says_how_it_is_turned_and_at_which_budgets(study):
    chart = report.change_by_family(study.but(metric="log_loss", datasets=["cube"], methods=["ol"]))
    assert (chart.data["mean"] < 0).all() and "the change in 1 / loss" in chart.caption
    assert set(chart.data.spends) == {"cube, ol: 4"}


def test_differences_are_paired_so_the_luck_of_a_split_cancels(study):
    table = report.area_table(study).data.query("dataset == 'cube'").set_index("method")
    ol, dime = (
        sum(seeds_of(study, dataset="cube", method=name, budget=b) for b in (2, 4)) / 2 for name in ("ol", "dime")
    )
    assert table.loc["dime", ["area", "difference"]].tolist() == pytest.approx([dime.mean(), (dime - ol).mean()])
    assert table.high["dime"] - table.low["dime"] == pytest.approx(2 * 4.303 * stats.sem(dime - ol), rel=0.02)
    assert set(report.differences(study.but(highlight="random")).data.reference) == {"random"}


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_standings_put_the_best_first_also_for_a_loss(study, metric):
    table = report.standings(study.but(metric=metric))
    assert table.data[["method", "rank", "candidates"]].to_numpy().tolist() == [
        ["ol", 1, "1"],
        ["dime", 2, "4"],
        ["random", 3, "1"],
    ]
    assert ("Interquartile mean" in table.header) == (metric == "accuracy")


def test_tables_say_which_data_set_has_a_loss(tmp_path):
    facts = {"metric": lambda label: "log_loss" if label == "b" else "accuracy"}
    study = Made(datasets=("a", "b"), facts=facts, n_test=1).study(tmp_path)
    for build in (report.score_table, report.area_table, report.standings):
        assert "The score is accuracy on a; log loss (lower is better) on b." in build(study).caption


def test_soft_budgets_alone_are_compared_over_the_costs_that_all_reach(tmp_path):
    made = Made(budgets=(), alphas=(0.01, 0.03, 0.1), noise=0, seeds=1, n_test=1)
    study = made.study(tmp_path)
    costs = study.results.cells.groupby("method").mean_cost
    middle = (costs.min().max() + costs.max().min()) / 2
    assert report.area_table(study).data.area[0] == pytest.approx(made.score("random", middle))


@pytest.mark.parametrize("kind", ["methods", "datasets"])
def test_a_varied_setting_is_drawn_by_its_value(tmp_path, kind):
    study = Made(**{kind: ("x[k=100]", "x[k=2]", "x[k=10]")}, n_test=1).study(tmp_path)
    chart = report.varied_setting(study)
    (axes,) = chart.figure.axes
    assert axes.get_xscale() == "log" and axes.lines[-1].get_xdata().tolist() == [2, 10, 100]
    assert list(legend(chart)) == (["x"] if kind == "methods" else ["random", "dime"])
    with pytest.raises(InputError, match="unknown varied setting 'depth'"):
        report.varied_setting(study, "depth")


def test_a_budget_of_nothing_has_its_place_on_a_logarithmic_axis(tmp_path):
    study = Made(budgets=(0, 1, 4, 64), n_actions=64, n_test=1).study(tmp_path)
    axes = report.hard_budgets(study).figure.axes[0]
    assert axes.get_xscale() == "symlog" and axes.get_xticks().tolist() == [0, 1, 4, 64]
