import numpy as np
import pytest
import torch

from afaray.models import subset_losses
from afaray.models.classifier import MaskedClassifier
from tests.problems import table


@pytest.mark.parametrize("error_costs", [None, [[0, 1, 1], [5, 0, 5], [2, 2, 0]]])
@torch.no_grad()
def test_the_losses_are_those_of_the_plain_classifier(monkeypatch, error_costs):
    monkeypatch.setattr(subset_losses, "STATES_PER_PASS", 20)
    torch.manual_seed(0)
    values = np.random.default_rng(0).integers(3, size=(30, 6))
    categories = (None, ("a", "b", "c"), None, None, ("a", "b", "c"), None)
    options = {"known": ["x0"], "groups": {"pair": ["x3", "x4"]}, "error_costs": error_costs}
    problem = table(values, np.arange(30) % 3, categories, **options).problem
    model = MaskedClassifier(problem)
    scores = model.encoder.scores(torch.tensor(values).float()).unflatten(0, (5, 6))
    labels, available = torch.randint(3, (5, 6)), torch.rand(5, 6, problem.n_actions) < 0.7
    groups, subsets = torch.randint(5, (40,)), torch.rand(40, problem.n_actions) < 0.4
    plain = model.task.loss(model.logits(scores[groups], subsets[:, None] & available[groups]), labels[groups])
    found = subset_losses.SubsetLosses(model)(scores, labels, available, groups, subsets)
    assert torch.allclose(found, plain, atol=1e-5)
