import numpy as np
import pytest
from scipy import stats

import afaray


@pytest.mark.parametrize("n_seeds", [3, 5, 10])
def test_the_interval_covers_the_true_mean_95_times_in_100(n_seeds):
    samples = np.random.default_rng(n_seeds).normal(0.7, 0.05, (1500, n_seeds))
    covered = [low <= 0.7 <= high for low, high in map(afaray.interval, samples)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.017)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_for_a_mean_it_agrees_with_students_interval(level):
    values = np.array([0.61, 0.72, 0.69, 0.75, 0.66])
    expected = stats.t.interval(level, 4, values.mean(), stats.sem(values))
    assert afaray.interval(values, level) == pytest.approx(expected, abs=0.002)
    assert afaray.interval(values[::-1], level) == afaray.interval(list(values), level)


def test_it_agrees_with_students_interval_for_many_values_too():
    values = np.random.default_rng(0).normal(size=200)
    expected = stats.t.interval(0.95, 199, values.mean(), stats.sem(values))
    assert afaray.interval(values) == afaray.interval(values[::-1]) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("values", [[], [0.7], [0.7, np.nan, 0.8]])
def test_one_seed_or_a_missing_score_gets_no_interval(values):
    assert np.isnan(afaray.interval(values)).all()


def test_a_level_in_percent_is_refused():
    with pytest.raises(afaray.InputError, match=r"0\.95"):
        afaray.interval([1, 2], level=95)
