"""Protocol rules 5 and 7."""

import numpy as np
import pytest
import torch

from afaray.data.cube import Cube
from afaray.models.classifier import MaskedClassifier, train_classifier
from afaray.models.encoding import Encoder
from afaray.problem import stream
from afaray.problem.decisions import Decision
from afaray.problem.predictions import evidence
from afaray.problem.streams import isolated
from tests.problems import built_in, table


def trained(dataset):
    split = dataset.split(0)
    with isolated(0, "test"):
        model, _ = train_classifier(dataset.problem, split.train, split.validation, stream(0, "test"))
    rows = split.test

    @torch.no_grad()
    def predict(columns):
        bought = torch.zeros_like(rows.available)
        bought[:, columns] = True
        return model.probabilities(evidence(dataset.problem, rows.values, bought))

    return predict, rows


def test_it_comes_near_the_true_model_at_every_subset_size():
    predict, rows = trained(built_in("cube", test_rows=4000))
    squares = (rows.values[:, None] - torch.tensor(Cube().means())).square()
    for columns in ([4], [4, 7], [2, 4, 5, 6, 7], list(range(20))):
        best = (squares[:, :, columns].sum(2).argmin(1) == rows.labels).float().mean()
        assert (predict(columns).argmax(1) == rows.labels).float().mean() > best - 0.04


def test_probabilities_are_calibrated_at_the_datas_class_frequencies():
    random = np.random.default_rng(0)
    labels = (random.random(5000) < 0.1).astype(int)
    predict, rows = trained(table(random.normal(labels[:, None] * [1.5, 0], 1), labels))
    assert predict([])[:, 1].mean() == pytest.approx(labels.mean(), abs=0.02)
    posterior = torch.sigmoid(np.log(1 / 9) + 1.5 * rows.values[:, 0] - 1.5**2 / 2)
    assert (predict([0, 1])[:, 1] - posterior).abs().mean() < 0.025


def test_the_prediction_is_the_likeliest_class_or_the_cheapest():
    values, labels, chances = np.zeros((10, 1)), np.arange(10) % 2, torch.tensor([[0.95, 0.05], [0.8, 0.2], [0.4, 0.6]])
    costly = table(values, labels, positive="1", error_costs={"false_negative": 10, "false_positive": 1})
    assert Decision().of(table(values, labels).problem, chances).tolist() == [0, 0, 1]
    assert Decision().of(costly.problem, chances).tolist() == [0, 1, 1]


def test_a_wider_classifier_starts_with_the_same_answers():
    problem, inputs = built_in("cube").problem, torch.randn(5, 40, generator=torch.Generator().manual_seed(0))
    narrow, wide = MaskedClassifier(problem), MaskedClassifier(problem, 200)
    narrow.log_prior.copy_(torch.arange(8))
    wide.start_from(narrow)
    torch.testing.assert_close(wide(inputs), narrow(inputs))


def test_the_encoder_standardises_by_what_it_was_fitted_on_and_shrugs_off_an_impossible_value():
    values = torch.tensor(np.random.default_rng(0).normal(7.4, 0.1, (2000, 4)), dtype=torch.float32)
    values[0, 0], values[:, 1], values[:, 2], values[:, 3] = 128, 5, torch.nan, torch.arange(2000) % 2
    problem = table(values, np.arange(2000) % 2, (None, None, None, ("a", "b", "c"))).problem
    scores = Encoder(problem).fit(values).scores(torch.tensor([[7.5, 9, 9, 1], [128, torch.nan, torch.nan, torch.nan]]))
    assert scores[0].tolist() == pytest.approx([1, 0, 0, -1, 1, 0], abs=0.06)
    assert scores[1].tolist() == [6, 0, 0, 0, 0, 0]
