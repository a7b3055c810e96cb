"""Methods that need only probabilities follow the shared predictor where it is clearly better than the network."""

import numpy as np
import pytest

from afaray.methods.fitting import TrainingData, fit_method
from afaray.methods.registry import built_in_methods
from afaray.models.predictors import blend
from afaray.problem import Budget
from tests.models.test_predictors import opened
from tests.quick import short_training

PLANNERS = {"aaco": {}, "eddi": {"steps": 20}, "lookahead": {"depth": 1, "trust": 0.0}, "permutation": {}}


@pytest.mark.parametrize("name", PLANNERS)
def test_it_buys_what_a_blind_network_cannot_see(name, monkeypatch):
    def blind(*arguments, train=blend.train_classifier):
        network, curve = train(*arguments)
        network.sharpness.zero_()
        return network, curve

    values = np.random.default_rng(0).normal(size=(400, 4))
    problem, split = opened(values, values[:, 2] + 0.5 * values[:, 3] > 0)
    monkeypatch.setattr(blend, "train_classifier", blind)
    with short_training(1):
        data = TrainingData(problem, split.train, split.validation, 0)
        fitted = fit_method(built_in_methods()[name](**PLANNERS[name]), data, Budget(1))
    assert fitted.context(Budget(1)).better_predictor is not None
    assert fitted.play(split.test, Budget(1)).actions.unique().tolist() == [2]
