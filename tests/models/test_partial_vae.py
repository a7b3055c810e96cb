import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from afaray.models.partial_vae import LATENT, Noise, train_partial_vae
from afaray.problem import stream
from afaray.problem.predictions import evidence
from tests.problems import table, training_data

CORRELATION = 0.8
COLOUR_CHANCES = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
NAN = float("nan")


def trained(rows, steps):
    torch.manual_seed(0)
    return train_partial_vae(rows.problem, rows.train, rows.validation, stream(0, "test"), steps)[0]


def draws_given(model, row, n=4000):
    generator = stream(0, "noise")
    noise = Noise(
        torch.rand(n, generator=generator),
        torch.randn(n, LATENT, generator=generator),
        torch.randn(n, len(row), generator=generator),
    )
    with torch.no_grad():
        return model.sample_given(torch.tensor([row]), noise)[0].numpy()


@pytest.fixture(scope="module")
def known():
    """x0 and x1 are correlated normals in large units, x2 is N(2y, 1), x3 a colour that depends on y, x4 is 0 or 5.

    A third of x1 is empty.
    """
    random, n = np.random.default_rng(0), 6000
    labels = (random.random(n) < 0.3).astype(int)
    pair = random.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], n) * 10 + 100
    pair[random.random(n) < 1 / 3, 1] = np.nan
    colours = (random.random((n, 1)) > COLOUR_CHANCES.cumsum(1)[labels]).sum(1)
    values = np.column_stack([pair, random.normal(2 * labels), colours, 5 * (random.random(n) < 0.5)])
    rows = training_data(table(values, labels, (None, None, None, ("red", "green", "blue"), None), empty="impute"))
    return rows, trained(rows, 1200)


@pytest.mark.slow
def test_draws_follow_the_conditional_of_a_correlated_normal(known):
    draws = draws_given(known[1], [110.0, NAN, NAN, NAN, NAN])[:, 1]
    assert draws.mean() == pytest.approx(100 + 10 * CORRELATION, abs=1.5)
    assert draws.std() == pytest.approx(10 * np.sqrt(1 - CORRELATION**2), abs=1.2)


def test_head_and_draws_follow_bayes_rule(known):
    rows, model = known
    # At x2 = 1 both classes are equally likely to give it, so only the colour and the prior count.
    posterior = np.array([0.7, 0.3]) * COLOUR_CHANCES[:, 2]
    posterior /= posterior.sum()
    seen = evidence(rows.problem, torch.tensor([[0, 0, 1.0, 2, 0]]), torch.tensor([[0, 0, 1, 1, 0]]).bool())
    assert model.probabilities(seen)[0].tolist() == pytest.approx(posterior, abs=0.06)
    assert draws_given(model, [NAN, NAN, NAN, 2.0, NAN])[:, 2].mean() == pytest.approx(2 * posterior[1], abs=0.2)


def test_sampled_rows_have_the_distribution_of_the_source(known):
    values, labels = (part.numpy() for part in known[1].sample_rows(10_000, stream(0, "rows")))
    assert labels.mean() == pytest.approx(0.3, abs=0.03)
    assert np.corrcoef(values[:, 0], values[:, 1])[0, 1] == pytest.approx(CORRELATION, abs=0.1)
    assert set(values[:, 4]) == {0, 5}
    for label in (0, 1):
        of_class = values[labels == label]
        assert of_class[:, 2].mean() == pytest.approx(2 * label, abs=0.15)
        colours = np.bincount(of_class[:, 3].astype(int)) / len(of_class)
        assert colours == pytest.approx(COLOUR_CHANCES[label], abs=0.05)


def test_empty_cells_are_not_reconstructed_as_the_mean(known):
    # Fitting the empty third as the mean would shrink the deviation to 8.2.
    assert float(known[1].sample_rows(10_000, stream(0, "rows"))[0][:, 1].std()) == pytest.approx(10, abs=0.8)
    assert known[1].filled_share.tolist() == pytest.approx([1, 2 / 3, 1, 1, 1], abs=0.03)


def test_a_classifier_of_sampled_rows_does_as_well_as_one_of_real_rows(known):
    rows, model = known
    sampled, real = (
        LogisticRegression().fit(values[:, 2:], labels).score(rows.validation.values[:, 2:], rows.validation.labels)
        for values, labels in (model.sample_rows(3000, stream(0, "rows")), (rows.train.values, rows.train.labels))
    )
    assert sampled > real - 0.015


def test_blocked_values_change_no_weight():
    random = np.random.default_rng(0)
    values, labels = random.normal(size=(100, 3)), np.arange(100) % 2
    models = []
    for garbage in (0.0, 1e6):
        rows = training_data(table(values, labels))
        for part in (rows.train, rows.validation):
            part.available[::2, 1] = False
            part.values[::2, 1] = garbage
        models.append(trained(rows, 5))
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict(), rtol=0, atol=0)
