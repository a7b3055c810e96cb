"""The iterative imputers and their stored trees, against closed forms and scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import BayesianRidge
from threadpoolctl import threadpool_info, threadpool_limits

from afaray.models.imputers import Ice, MissForest
from afaray.models.trees import Trees
from tests.problems import table

both = pytest.mark.parametrize("kind", [Ice, MissForest])
pytestmark = pytest.mark.filterwarnings("error")


def fill(kind, train, test, categories=None):
    problem = table(train, np.arange(len(train)) % 2, categories).problem
    state = kind.fit(problem, torch.tensor(train).float(), torch.Generator().manual_seed(0))
    return kind(problem, state).fill(torch.tensor(test).float()).numpy()


def chain(n_rows, n_columns, seed=0):
    """Normal columns, each correlated 0.8 with its neighbours, and their covariance."""
    covariance = 0.8 ** abs(np.subtract.outer(*[np.arange(n_columns)] * 2))
    return np.random.default_rng(seed).multivariate_normal(np.zeros(n_columns), covariance, n_rows), covariance


def with_gaps(values, rate):
    return np.where(np.random.default_rng(1).random(values.shape) < rate, np.nan, values)


def test_ice_finds_the_conditional_mean_of_a_normal_also_among_more_columns_than_it_reads():
    (train, covariance), hidden = chain(4000, 60), np.arange(60) % 3 > 0
    test = chain(100, 60, seed=1)[0]
    expected = test[:, ~hidden] @ np.linalg.solve(covariance[~hidden][:, ~hidden], covariance[~hidden][:, hidden])
    filled = fill(Ice, 7 + 100 * train, np.where(hidden, np.nan, 7 + 100 * test))
    assert np.sqrt(np.mean(((filled[:, hidden] - 7) / 100 - expected) ** 2)) < 0.1


def test_ice_agrees_with_scikit_learn_on_incomplete_training_rows():
    train, test = with_gaps(chain(1500, 5)[0], 0.15), with_gaps(chain(200, 5, seed=1)[0], 0.3)
    expected = IterativeImputer(max_iter=50, tol=0.01).fit(train).transform(test)
    assert np.abs(fill(Ice, train, test) - expected)[np.isnan(test)].mean() < 0.06


def test_missforest_learns_a_curve_that_ice_cannot():
    x = np.random.default_rng(0).uniform(-2, 2, (800, 2))
    values = np.column_stack([x, x[:, 0] ** 2])
    test = np.where([False, False, True], np.nan, values[600:])
    errors = [np.mean((fill(kind, values[:600], test) - values[600:])[:, 2] ** 2) for kind in (MissForest, Ice)]
    assert errors[0] < 0.15 * values[:, 2].var() and errors[1] > 0.9 * values[:, 2].var()


@both
def test_a_row_keeps_its_values_and_is_filled_alike_in_any_company(kind):
    train, test = chain(200, 4)[0], with_gaps(chain(30, 4, seed=1)[0], 0.5).astype(np.float32)
    filled, seen = fill(kind, train, test), ~np.isnan(test)
    assert np.isfinite(filled).all() and np.array_equal(filled[seen], test[seen])
    assert fill(kind, train, test[3:4]) == pytest.approx(filled[3:4], abs=1e-6)


@both
def test_categories_constants_and_empty_columns_get_values_that_they_can_have(kind):
    levels = np.arange(300) % 3
    train = np.column_stack([levels, levels == 1, levels == 2, np.full(300, 7), np.full(300, np.nan)])
    test = np.where([False, True, True, False, False], train[:3], np.nan)
    filled = fill(kind, train, test, (("a", "b", "c"), None, None, None, None))
    assert filled[:, 0].tolist() == [0, 1, 2] and filled[:, 3:].tolist() == [[7, 0]] * 3


@both
def test_a_single_column_is_filled_with_its_mean(kind):
    assert fill(kind, np.arange(101.0)[:, None], [[np.nan]]).item() == pytest.approx(50, abs=3)


def test_stored_trees_predict_as_scikit_learns_do_also_on_a_threshold():
    random = np.random.default_rng(0)
    values, labels = random.normal(size=(300, 4)).astype(np.float32), random.integers(3, size=300)
    classifier = RandomForestClassifier(10, random_state=0).fit(values, labels)
    regressor = RandomForestRegressor(10, random_state=0).fit(values, labels)
    thresholds = classifier[0].tree_.threshold.astype(np.float32)
    test = np.vstack([random.normal(size=(100, 4)), np.tile(thresholds[:, None], 4)]).astype(np.float32)
    assert Trees.of(classifier).predict(test) == pytest.approx(classifier.predict_proba(test), abs=1e-6)
    assert Trees.of(regressor).predict(test)[:, 0] == pytest.approx(regressor.predict(test), abs=1e-6)


def test_an_imputer_is_fitted_on_one_thread_however_many_there_are(monkeypatch):
    threads, fit = set(), BayesianRidge.fit

    def watched(*arguments):
        threads.update(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")
        return fit(*arguments)

    monkeypatch.setattr(BayesianRidge, "fit", watched)
    with threadpool_limits(2, "blas"):
        fill(Ice, chain(50, 2)[0], [[np.nan, 0.0]])
    assert threads == {1}
