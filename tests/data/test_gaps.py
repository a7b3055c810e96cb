"""`empty: fill` hides which tests were ordered, and keeps what their values tell."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from afaray.data.gaps import fill_gaps
from tests.data.clinic import planned


def complete(random, n_rows, shift):
    labels = random.integers(2, size=n_rows)
    return random.normal(size=(n_rows, 4)) + np.outer(labels, [shift, shift, 0, 0]), labels


def ordered(random, values, labels, if_ill, if_well):
    gaps = random.random((len(labels), 2)) > np.where(labels, if_ill, if_well)[:, None]
    return np.where(np.pad(gaps, ((0, 0), (0, 2))), np.nan, values)


def trained(values, labels, seed=0, **keys):
    split = planned(data=values, target=labels, **keys).dataset.split(seed)
    return HistGradientBoostingClassifier(max_iter=20, max_depth=3).fit(split.train.values, split.train.labels), split


def test_noise_that_is_ordered_for_the_ill_predicts_nothing():
    scores = []
    for random in map(np.random.default_rng, range(4)):
        values, labels = complete(random, 800, 0)
        values = ordered(random, values, labels, 0.95, 0.05)
        model, split = trained(values, labels)
        assert split.test.available.all()
        called_ill = model.predict_proba(complete(random, 500, 0)[0])[:, 1].mean()
        scores.append([model.score(split.test.values, split.test.labels), called_ill])
    assert np.mean(scores, 0) == pytest.approx(0.5, abs=0.05)
    model, split = trained(values, labels, empty="impute")
    assert model.score(split.test.values, split.test.labels) > 0.9


@pytest.mark.parametrize(("shift", "if_ill", "if_well"), [(1.2, 0.8, 0.3), (2.5, 0.95, 0.05), (0.8, 0.5, 0.5)])
def test_values_that_tell_train_about_as_well_as_complete_rows(shift, if_ill, if_well):
    losses = []
    for random in map(np.random.default_rng, range(3)):
        (values, labels), new = complete(random, 800, shift), complete(random, 2000, shift)
        model, split = trained(ordered(random, values, labels, if_ill, if_well), labels)
        on_new, on_validation = model.score(*new), model.score(split.validation.values, split.validation.labels)
        losses.append([trained(values, labels)[0].score(*new) - on_new, on_validation - on_new])
    assert (np.mean(losses, 0) < 0.03).all()


def test_columns_that_tell_only_jointly_still_do():
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 2))
    labels = (values.prod(1) > 0).astype(int)
    values[:1000, 0] = np.nan
    fill_gaps([values], [labels], np.zeros(2, bool), random)
    assert ((values.prod(1) > 0) == labels)[:1000].mean() > 0.68


def test_draws_are_training_values_and_leave_results_alone():
    random = np.random.default_rng(0)
    values, labels = complete(random, 400, 2)
    dataset = planned(data=ordered(random, values, labels, 0.8, 0.3), target=labels).dataset
    before, after = dataset.unfilled(0), dataset.split(0)
    empty = before.test.values.isnan()
    assert torch.equal(before.test.values[~empty], after.test.values[~empty])
    assert torch.isin(after.test.values[empty], before.train.values).all()


def test_a_test_rows_class_does_not_reach_its_draws():
    random = np.random.default_rng(0)
    values, labels = complete(random, 400, 3)
    values = ordered(random, values, labels, 0.5, 0.5)
    dataset = planned(data=values, target=labels).dataset
    split = dataset.unfilled(0)
    drawn = dataset.filled(split, 0).test.values
    split.test.labels.copy_(1 - split.test.labels)
    assert torch.equal(dataset.filled(split, 0).test.values, drawn)
