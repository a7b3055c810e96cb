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
