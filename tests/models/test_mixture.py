from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.mixture import GaussianMixture

from afaray.methods.lookahead.outcomes import outcomes_of
from afaray.models.mixture.columns import Columns
from afaray.models.mixture.em import Fitter
from afaray.models.mixture.model import Mixture
from afaray.models.mixture.search import fit_mixtures
from tests.problems import built_in, table, training_data

NAN = float("nan")
WEIGHTS = np.array([0.1, 0.3, 0.4, 0.2])
MEANS = np.array([[-2.0, 0], [2, 1], [0, -2], [1, 3]])
DEVIATIONS = np.array([[1.0, 0.7], [0.8, 1], [1, 1], [0.7, 0.9]])
CHANCES = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4], [0.05, 0.15, 0.8]])


def sampled(n_rows=12_000):
    """Two numbers and a category from the mixture above, whose first two components are class 0."""
    random = np.random.default_rng(0)
    components = random.choice(4, n_rows, p=WEIGHTS)
    levels = (random.random((n_rows, 1)) > CHANCES.cumsum(1)[components]).sum(1)
    values = np.column_stack([random.normal(MEANS[components], DEVIATIONS[components]), levels])
    return training_data(table(values, components // 2, (None, None, ("a", "b", "c"))))


def true_mixture(data):
    columns = replace(Columns.of(data.problem, data.train.values), centre=torch.zeros(2), scale=torch.ones(2))
    arrays = WEIGHTS.reshape(2, 2), MEANS, DEVIATIONS**2, CHANCES, np.ones(3)
    return Mixture(columns, *(torch.tensor(array).float() for array in arrays))


def fitted_by_em(problem, rows):
    """Two components a class, from a rough start; their means in the source's units, ordered as in `MEANS`."""
    fitter = Fitter(problem, rows)
    mixture = fitter.fit(fitter.shares_of((rows.values[:, 0] + rows.values[:, 1].nan_to_num() > 0.5).long()))
    return mixture, (mixture.columns.centre + mixture.columns.scale * mixture.means).numpy()


@pytest.mark.parametrize("row", [[0.5, -1, 2], [NAN, 2, 0], [-1, NAN, NAN], [NAN, NAN, NAN]])
def test_beliefs_follow_bayes_rule_on_any_part_of_a_row(row):
    expected = WEIGHTS * np.nan_to_num(stats.norm.pdf(row[:2], MEANS, DEVIATIONS), nan=1).prod(1)
    expected *= 1 if np.isnan(row[2]) else CHANCES[:, row[2]]
    beliefs = true_mixture(sampled(200)).belief(torch.tensor([row]))
    np.testing.assert_allclose(beliefs[0], expected / expected.sum(), atol=1e-5)


def test_with_many_rows_em_agrees_with_scikit_learns():
    whole = sampled()
    data = training_data(table(whole.train.values[:, :2], whole.train.labels))
    mixture, means = fitted_by_em(data.problem, data.train)
    deviations = (mixture.columns.scale * mixture.variances.sqrt()).numpy()
    for label, own in enumerate((slice(0, 2), slice(2, 4))):
        plain = GaussianMixture(2, covariance_type="diag", means_init=MEANS[own], tol=1e-6, random_state=0)
        plain.fit(data.train.values[data.train.labels == label].double())
        np.testing.assert_allclose(means[own], plain.means_, atol=0.03)
        np.testing.assert_allclose(deviations[own], np.sqrt(plain.covariances_), atol=0.03)
        np.testing.assert_allclose(mixture.weights[label] / mixture.weights[label].sum(), plain.weights_, atol=0.01)


def test_em_recovers_the_mixture_from_rows_whose_gaps_depend_on_another_column():
    data = sampled()
    chances = (data.train.values[:, :1] > 0.5) * torch.tensor([0, 0.8, 0.8])
    blocked = torch.rand(chances.shape, generator=torch.Generator().manual_seed(0)) < chances
    mixture, means = fitted_by_em(data.problem, data.train.block(blocked, data.problem.unmasker))
    np.testing.assert_allclose(means, MEANS, atol=0.12)
    np.testing.assert_allclose(mixture.weights.flatten(), WEIGHTS, atol=0.02)
    np.testing.assert_allclose(mixture.chances, CHANCES, atol=0.06)


def test_outcomes_have_the_chances_of_the_categories_and_keep_the_numbers_means():
    data = sampled(200)
    outcomes = outcomes_of(true_mixture(data), data.problem, torch.Generator().manual_seed(0))
    first, _, last = outcomes.chances.flatten(0, 1).split(outcomes.counts.tolist(), 1)
    np.testing.assert_allclose(last[:, outcomes.examples[:3, 2].argsort()], CHANCES, atol=0.01)
    np.testing.assert_allclose(first @ outcomes.examples[: first.shape[1], 0], MEANS[:, 0], atol=0.15)


@pytest.mark.parametrize(("name", "params", "per_class"), [("cube", {}, 1), ("cube_nm", {"contexts": 3}, 3)])
def test_validation_rows_choose_the_true_number_of_components(name, params, per_class):
    data = training_data(built_in(name, **params), seed=10)
    found = fit_mixtures(data.problem, data.train, data.validation, torch.Generator().manual_seed(0))
    assert len({one.mixture.weights.shape for one in found}) > 1
    assert min(found, key=lambda one: one.generative_loss).mixture.weights.shape == (8, per_class)


def test_bins_are_equally_full_unless_a_column_has_clusters_or_ties():
    random = np.random.default_rng(0)
    code = np.arange(600) % 4 // 3
    tied = np.minimum(np.arange(600.0), 20)
    values = torch.tensor(np.column_stack([random.lognormal(size=600), random.normal(code, 0.1), tied])).float()
    columns = Columns.of(table(values, code).problem, values, bins=6)
    counts = columns.features(values).sum(0).split(columns.column_of_level.bincount().tolist())
    assert [column.tolist() for column in counts] == [[100] * 6, [450, 150], [20, 580]]
    medians = columns.level_values[:, None].expand(-1, 3)
    assert columns.features(medians).diagonal().all()
