"""The statistics' values, against other implementations and sums by hand."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from afaray import InputError
from afaray.results import pooling, statistics, thesis_rules
from afaray.results.new_cases import for_new_cases
from afaray.results.policies import largest_block

FIRST, SECOND = np.array([0.61, 0.72, 0.69, 0.75, 0.66]), np.array([0.6, 0.7, 0.68, 0.72, 0.65])


def test_a_difference_agrees_with_the_paired_t_test():
    found = statistics.mean(FIRST - SECOND)
    assert (found.low, found.high) == pytest.approx(stats.ttest_rel(FIRST, SECOND).confidence_interval(), abs=3e-4)


def test_a_ratio_is_of_means_and_a_baseline_of_zero_has_none():
    assert statistics.ratio(FIRST, SECOND).value == pytest.approx(FIRST.mean() / SECOND.mean())
    assert np.isnan(statistics.ratio(FIRST, np.zeros(5)).value)
    with pytest.raises(InputError, match="same seeds"):
        statistics.ratio(FIRST, SECOND[:4])


def test_the_area_is_a_mean_height_in_any_order_of_costs():
    assert statistics.area([5, 1, 2], [[0.8, 0.4, 0.6]]) == pytest.approx([(0.5 * 1 + 0.7 * 3) / 4])
    assert statistics.area([3], [0.7]) == 0.7


def test_pooled_figures_weigh_data_sets_alike_and_say_what_was_resampled():
    found = pooling.pooled_mean([FIRST, np.array([0.1, 0.3])])
    assert (found.value, found.n, found.unit) == (pytest.approx(0.443), 7, "seeds within 2 data sets")
    assert not pooling.pooled_mean([FIRST, np.array([0.1])]).has_interval


def test_ranks_and_the_interquartile_mean_agree_with_scipy():
    scores = np.random.default_rng(0).integers(6, size=(4, 5)) / 10
    assert pooling.ranks(scores) == pytest.approx(stats.rankdata(-scores, axis=1))
    assert pooling.interquartile_mean(list(scores)).value == pytest.approx(stats.trim_mean(scores.ravel(), 0.25))


def test_a_tie_is_half_an_improvement_and_five_wins_are_no_certainty():
    assert pooling.probability_of_improvement([np.array([1.0, 2, 3, 4])], [np.array([1.0, 1, 1, 5])]).value == 0.625
    wins = pooling.probability_of_improvement([FIRST], [SECOND])
    assert (wins.value, wins.low) == (1, pytest.approx(stats.binomtest(5, 5).proportion_ci(method="wilson").low))


def test_the_thesiss_rules():
    assert thesis_rules.one_deviation([1, 2, 3]) == statistics.Estimate(2, 1, 3, 3)
    assert not thesis_rules.one_deviation([1]).has_interval
    assert thesis_rules.across_data_sets(FIRST).unit == "data set means"
    rows = np.random.default_rng(0).normal(size=200)
    found, half_width = thesis_rules.over_rows(rows), 1.96 * stats.sem(rows)
    assert (found.low, found.high) == pytest.approx((rows.mean() - half_width, rows.mean() + half_width), abs=0.01)


def test_scores_for_new_cases_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    chance = random.random(150)
    labels, predictions = (random.random(150) < chance).astype(int), (chance > 0.5).astype(int)
    found = for_new_cases(labels, predictions, 2, probabilities=np.column_stack([1 - chance, chance]), positive=1)
    assert found["auroc"].value == pytest.approx(metrics.roc_auc_score(labels, chance))
    assert found["f1_macro"].value == pytest.approx(metrics.f1_score(labels, predictions, average="macro"))
    assert all(
        each.low < each.value < each.high and (each.n, each.unit) == (150, "test rows") for each in found.values()
    )


def test_six_positives_without_a_mistake_are_no_certainty():
    labels = np.repeat([0, 1], [54, 6])
    given = {"probabilities": np.eye(2)[labels], "positive": 1, "error_costs": np.array([[0, 1], [10, 0]])}
    found = for_new_cases(labels, labels, 2, **given)
    lowest = {n: stats.binomtest(n, n).proportion_ci(method="wilson").low for n in (6, 60)}
    assert [found[name].low for name in ("auroc", "average_precision")] == pytest.approx([lowest[6]] * 2)
    assert found["f1_weighted"].low < 1 and found["error_cost"].high == pytest.approx(10 * (1 - lowest[60]))


def test_a_block_keeps_a_comparison_rather_than_one_methods_many_budgets():
    assert largest_block({"random": set(range(10)), "dime": {1, 2}}) == (["random", "dime"], {1, 2})
    assert largest_block({"a": {0}, "b": {1, 2}}) == (["b"], {1, 2})
    assert largest_block({"a": {0, 1, 2}, "b": {0, 1, 2}, "late": {0}}) == (["a", "b"], {0, 1, 2})
