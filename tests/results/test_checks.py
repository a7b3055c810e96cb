"""Calibration, the floor's bound and the differences between subgroups, against other ways to compute them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, recall_score

from afaray.metrics import REFER
from afaray.results import disparities as module
from afaray.results.calibration import calibration, slope
from afaray.results.disparities import Played, as_table, disparities, in_words
from afaray.results.floor import floor_check


def forecasts(n_rows, true_slope=1.0, seed=0, centre=-1.0):
    random = np.random.default_rng(seed)
    odds = random.normal(centre, 2, n_rows)
    return (random.random(n_rows) < expit(true_slope * odds)).astype(int), expit(odds)


def binary(labels, said, units=None):
    return calibration(labels, np.column_stack([1 - said, said]), ["well", "ill"], 1, units)


def test_the_slope_and_the_brier_score_are_scikit_learns():
    labels, said = forecasts(3000, true_slope=0.5)
    found, fitted = binary(labels, said), LogisticRegression(C=1e12, tol=1e-9).fit(logit(said)[:, None], labels)
    assert found.curves[0].slope.value == pytest.approx(fitted.coef_.item(), abs=1e-4)
    assert found.brier.value == pytest.approx(brier_score_loss(labels, said))
    assert found.brier_of_guessing == pytest.approx(brier_score_loss(labels, np.full(3000, labels.mean())))
    assert "too extreme" in found.in_words()


def test_the_slopes_interval_holds_the_truth_and_copies_of_a_row_do_not_narrow_it():
    samples = [forecasts(300, 0.7, seed) for seed in range(200)]
    found = [slope(said, labels == 1) for labels, said in samples]
    assert 0.92 <= np.mean([each.low < 0.7 < each.high for each in found]) <= 0.99
    labels, said = samples[0]
    copied = slope(said.repeat(9), labels.repeat(9) == 1, np.arange(300).repeat(9))
    assert copied.high - copied.low == pytest.approx(found[0].high - found[0].low, rel=0.2)


def test_the_curve_of_a_rare_class_has_points_where_its_cases_are():
    labels, said = forecasts(20_000, centre=-6)
    points = pd.DataFrame(binary(labels, said).records())
    assert labels.mean() < 0.02 and (points.said > 0.1).sum() >= 3 and points.n.min() >= 10
    in_order = np.split(labels[said.argsort()], points.n.cumsum()[:-1])
    assert list(points.true) == pytest.approx([part.mean() for part in in_order])


@pytest.mark.parametrize("said", [[0.0, 0.0, 1.0, 1.0], [0.5] * 4])
def test_probabilities_that_separate_the_classes_or_never_vary_have_no_slope(said):
    assert "not defined" in binary(np.array([0, 0, 1, 1]), np.array(said)).in_words()


@pytest.mark.parametrize(("n_classes", "n_curves"), [(3, 3), (6, 1)])
def test_without_a_positive_class_the_brier_score_sums_over_all(n_classes, n_curves):
    random = np.random.default_rng(0)
    said = random.dirichlet(np.ones(n_classes), 2000)
    labels = random.multinomial(1, said).argmax(1)
    found = calibration(labels, said, list("abcdef"[:n_classes]))
    assert found.brier.value == pytest.approx(brier_score_loss(labels, said))
    assert [curve.slope.value for curve in found.curves] == pytest.approx([1] * n_curves, abs=0.35)


@pytest.mark.parametrize(
    ("score", "n_right", "warning"),
    [("sensitivity", 60, ""), ("specificity", 56, "may be chance"), ("sensitivity", 50, "do not rely on it")],
)
def test_the_floors_bound_is_the_exact_binomial_one(score, n_right, warning):
    labels = np.repeat([1, 0] if score == "sensitivity" else [0, 1], [60, 40])
    predictions = np.where(np.arange(100) < n_right, labels, 1 - labels)
    predictions[0] = REFER
    found = floor_check({score: 0.95}, labels, predictions, 1, None)
    assert found.low == pytest.approx(binomtest(n_right, 60, alternative="greater").proportion_ci(0.9).low)
    assert warning in found.warning() and bool(warning) == bool(found.warning())
    copied = floor_check({score: 0.95}, labels.repeat(3), predictions.repeat(3), 1, np.arange(100).repeat(3))
    assert copied.low == pytest.approx(found.low)


def by_chance(n_rows, seed=0):
    random = np.random.default_rng(seed)
    labels, tested = (random.random(n_rows) < 0.3).astype(int), random.random(n_rows) < 0.7
    predictions = np.where(random.random(n_rows) < 0.85, labels, 1 - labels)
    return pd.DataFrame(
        {"label": labels, "said": predictions, "tested": tested, "sex": random.integers(2, size=n_rows)}
    )


def compared(rows, units=None):
    ordered = sparse.csr_array(rows[["tested"]].to_numpy(float))
    costs = 1 + 20.0 * rows.tested.to_numpy()
    played = Played(rows.label.to_numpy(), rows.said.to_numpy(), costs, ordered, ["TSH"], 1, units=units)
    return disparities(played, {"sex": (["female", "male"], rows.sex.to_numpy())})


def test_a_subgroups_scores_are_those_of_its_rows_and_a_test_that_it_is_denied_is_named():
    rows = by_chance(2000)
    rows["tested"] |= rows.sex == 1
    found = compared(rows)
    table = as_table(found).set_index(["level", "score"]).loc["female"]
    women, men = (
        [recall_score(own.label, own.said, pos_label=label) for label in (1, 0)]
        + [1 + 20 * own.tested.mean(), own.tested.mean()]
        for _, own in rows.groupby("sex")
    )
    assert list(table.index) == ["sensitivity", "specificity", "mean_cost", "ordered TSH"]
    assert list(table.value) == pytest.approx(women) and list(table.others) == pytest.approx(men)
    assert list(table.is_clear) == [False, False, True, True]
    untested, (n_women, n_men) = (~rows.tested).sum(), rows.groupby("sex").size()
    assert in_words(found)[0] == (
        f"TSH is not ordered for {untested} of {n_women:,} where sex is female, "
        f"against 0 of {n_men:,} where it is male."
    )


def test_a_difference_where_one_side_has_no_event_gets_newcombes_interval():
    """Example (g) of Newcombe (1998), Table II: 10 of 10 against 0 of 20."""
    rows = by_chance(30).assign(sex=np.repeat([0, 1], [10, 20]), tested=np.arange(30) < 10)
    found = next(each for each in compared(rows) if each.score == "ordered TSH").difference
    assert (found.low, found.high) == pytest.approx((0.6791, 1), abs=1e-4)


def test_chance_is_seldom_called_clear_even_if_rows_are_copies(monkeypatch):
    monkeypatch.setattr(module, "RESAMPLES", 200)
    samples = [by_chance(200, seed).loc[np.arange(200).repeat(4)] for seed in range(60)]
    with_units = [compared(rows, rows.index.to_numpy()) for rows in samples]
    held = [each.difference.low < 0 < each.difference.high for found in with_units for each in found]
    assert 0.9 < np.mean(held) < 0.995
    assert np.mean([any(each.is_clear for each in found) for found in with_units]) <= 0.1
    assert np.mean([any(each.is_clear for each in compared(rows)) for rows in samples]) > 0.3
