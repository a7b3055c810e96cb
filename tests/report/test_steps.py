"""What is counted from `steps`."""

import numpy as np
import pytest

import afaray
from afaray import report
from afaray.report import episodes
from tests.report.folders import Made
from tests.sweeps import ROOT

SITES = {"column": "site", "levels": ["north", "south"], "codes": [0] * 10 + [1] * 29 + [None]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Made(probabilities=True, facts={"subgroups": [SITES]}).study(tmp_path_factory.mktemp("results"), margin=0.05)


@pytest.mark.parametrize("rows_per_batch", [7, 10_000])
def test_counts_do_not_depend_on_where_batches_end(tmp_path, monkeypatch, rows_per_batch):
    study = Made().study(tmp_path, margin=0.05)
    scan = study.results.scan_steps

    def in_pieces(*arguments):
        return (
            batch[at : at + rows_per_batch] for batch in scan(*arguments) for at in range(0, len(batch), rows_per_batch)
        )

    monkeypatch.setattr(study.results, "scan_steps", in_pieces)
    steps = study.results.steps(method="dime", budget=4)
    expected = steps.groupby(["step", "action"]).size() / 120
    heatmap = report.action_heatmap(study).data.query("method == 'dime'")
    assert heatmap.set_index(["step", "action"]).share.to_dict() == expected.to_dict()
    assert report.most_bought(study).rows[1][1:] == [
        "test_2 (100 %), test_3 (100 %), test_4 (100 %), test_1 (50 %), test_5 (50 %)",
        "4.0",
    ]
    assert report.commonest_paths(study).rows[2] == [
        "dime at budget 4",
        "test_1 → test_2 → test_3 → test_4 → stop",
        "50 %",
    ]
    assert report.new_cases(study).data.set_index("metric")["mean"]["accuracy"] == 0.9


def test_of_actions_that_are_always_bought_the_earliest_come_first(study):
    assert report.most_bought(study.but(budget=8)).rows[1][1].startswith("test_2 (100 %), test_3 (100 %), test_4")


def test_a_longer_path_says_that_it_goes_on(study):
    assert report.commonest_paths(study.but(budget=8)).rows[0][1].endswith("test_3 → …")


def test_of_a_large_table_fewer_cells_are_read_and_the_caption_says_so(study, monkeypatch):
    monkeypatch.setattr(episodes, "MOST_STEPS", 100)
    table = report.most_bought(study.but(memory={}))
    assert set(table.data.method) == {"dime"} and "of 1 seed. Not shown: random" in table.caption


def test_new_cases_counts_positives_and_resamples_split_units(tmp_path):
    study = Made(facts={"units": [row // 5 for row in range(40)]}).study(tmp_path)
    caption = report.new_cases(study).caption
    assert "40 test rows, 10 of them positive (ill)" in caption and "resampling 8 sets of related rows" in caption
    assert report.new_cases(study.but(classifier="own")).data["mean"][0] == 1


def test_new_cases_says_why_it_lacks_the_metric(tmp_path):
    assert "log loss needs keep_probabilities" in report.new_cases(Made().study(tmp_path, metric="log_loss")).caption


def test_subgroups_have_their_own_quality_and_spend(study):
    points = report.subgroups(study).data.set_index(["metric", "subgroup"])
    expected = {"All": 0.9, "site: empty": 1, "site: north": 0.9, "site: south": 26 / 29}
    assert points["mean"]["accuracy"].to_dict() == pytest.approx(expected)
    assert set(points["mean"]["mean_cost"]) == {4} and points.n_positive["accuracy"][list(expected)].tolist() == [
        10,
        0,
        3,
        7,
    ]


def test_reliability_bins_the_final_probabilities_of_the_positive_class(study):
    points = report.reliability(study).data
    last = study.results.steps(cell_id=points.cell_id.iloc[0]).groupby("row").last()
    chance, is_ill = np.stack(last.probabilities)[:, 1], (last.true_class == "ill").to_numpy()
    bins = np.split(chance.argsort(), points.n.cumsum()[:-1])
    expected = [[chance[rows].mean(), is_ill[rows].mean()] for rows in bins]
    assert len(bins) > 1 and points[["said", "true"]].to_numpy() == pytest.approx(np.array(expected))


def test_patches_are_placed_row_by_row(tmp_path):
    study = Made(facts={"image_shape": [1, 4, 8], "patch": 2}).study(tmp_path, budget=4, methods=["dime"])
    shares = report.where_it_looks(study).figure.axes[0].collections[0].get_array()
    assert shares.filled(0).tolist() == [[0, 50, 100, 100], [100, 50, 0, 0]]


def test_on_a_real_folder_the_steps_add_up_to_the_cells_scores():
    study = report.Study(afaray.load(ROOT / "tests" / "samples" / "results-format-2"))
    cell = study.results.cells.set_index("cell_id").loc[report.recommendations(study).data.cell_id[0]]
    found = report.new_cases(study).data.set_index("metric")["mean"]
    assert {"accuracy", "auroc", "mean_cost"} <= set(found.index)
    assert found.tolist() == pytest.approx(cell[found.index].tolist())
