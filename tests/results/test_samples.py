"""Folders that earlier versions stored. They are never regenerated."""

import afaray
from tests.sweeps import ROOT


def test_a_folder_of_format_1_opens_whole():
    results = afaray.load(ROOT / "tests" / "samples" / "results-format-1")
    assert results.cells.accuracy.tolist() == [0.25, 0.25, 1.0, 0.5]
    assert results.summary()["mean"].tolist() == [0.25, 0.25, 1.0, 0.5]
    steps = results.steps(method="permutation", target_cost=2)
    assert len(steps) == 24 and set(steps.action.dropna()) == {"x1", "x2"} and len(steps.probabilities[0]) == 2
    assert (len(results.curves), len(results.stages), len(results.failures)) == (8, 4, 0)
    assert list(results.datasets.prices[0]) == [1, 1, 2]


def test_a_folder_of_format_2_opens_whole():
    results = afaray.load(ROOT / "tests" / "samples" / "results-format-2")
    cells, data = results.cells.set_index("method"), results.datasets.iloc[0]
    assert (12 * cells.error_cost).round(9).to_dict() == {"lasso": 5, "random": 7}
    assert [round(6 * candidate["score"], 9) for candidate in cells.tuning_scores.lasso] == [3, 1]
    assert (len(results.steps()), len(results.curves), len(results.stages), len(results.failures)) == (72, 6, 3, 0)
    assert list(data.availability) == [1, 1, 0.8] and list(data.units[:4]) == [0, 0, 1, 1]
    assert list(data.subgroups[0]["levels"]) == ["north", "south"]
