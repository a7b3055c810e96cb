"""Every method that learns must weigh what a test tells against its price, however far that takes it."""

from functools import cache

import numpy as np
import pytest

from afaray.methods.fitting import fit_method
from afaray.methods.registry import built_in_methods
from afaray.problem import Budget
from tests.problems import final_accuracy, table, training_data

METHODS = built_in_methods()
STATIC = ["random", "permutation", "supervised_cae", "fact", "lasso"]
pytestmark = pytest.mark.usefixtures("short_classifier_training")


def quick(name, steps):
    settings = {"steps": steps, "batch_size": 64, "episodes": 32, "samples": 4, "neighbours": 8, "subsets": 16}
    return METHODS[name](
        **{key: value for key, value in settings.items() if key in METHODS[name].Settings.model_fields}
    )


def shifted(n_rows, shifts, **options):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=n_rows)
    return table(random.normal(labels[:, None] * np.array(shifts)), labels, **options)


@cache
def one_good_test(price):
    return shifted(400, [0] * 10 + [4], costs={"x10": price}, default_cost=1.0)


@cache
def many_weak_tests():
    return shifted(600, [0.4] * 48)


@pytest.mark.parametrize(
    ("name", "price"),
    [
        *((name, 5.0) for name in METHODS if name not in ("random", "fixed")),
        *((name, 20.0) for name in ["lasso", "mlp", "cae", "ol"]),
    ],
)
def test_it_spends_its_budget_on_one_good_test_and_not_on_many_useless_ones(name, price):
    dataset, budget = one_good_test(price), Budget(price)
    fitted, rows = fit_method(quick(name, 60), training_data(dataset), budget), dataset.split(0).test
    played = fitted.play(rows, budget)
    assert played.actions.unique().tolist() == [10]
    classifier = fitted.classifier(budget) or fitted.context(budget).classifier
    assert final_accuracy(classifier, dataset.problem, rows, played) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", [*STATIC, "dime", "gdfs", "eddi", "aaco", "lookahead", "odin_mf", "ol", "sefa"])
def test_where_tests_are_free_it_buys_on_past_the_horizon(name):
    dataset, budget = many_weak_tests(), Budget(alpha=0.0)
    played = fit_method(quick(name, 30), training_data(dataset), budget).play(dataset.split(0).test.first(16), budget)
    assert dataset.problem.horizon == 32 and played.lengths.max() > 33


def test_a_policy_that_never_learnt_to_stop_does_not_buy_out_a_table_of_noise():
    dataset, budget = shifted(300, [0] * 80), Budget(alpha=0.01)
    fitted = fit_method(quick("odin_mf", 1), training_data(dataset), budget)
    rows = dataset.split(0).test
    assert fitted.play(rows, budget).lengths.max() < 40
    assert fitted.play(rows, Budget(50)).lengths.min() == 50
