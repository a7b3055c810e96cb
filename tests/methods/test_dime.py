from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import entropy

from afaray.methods.dime import Dime
from afaray.methods.dime_ipw import DimeIpw
from afaray.methods.fitting import fit_method
from afaray.problem import STOP, Budget, Prices
from afaray.problem.predictions import evidence
from tests.problems import table, training_data

FLIPS = np.array([0.1, 0.25, 0.5])


def exact_information(flips, seen, action):
    """Each column is the class, flipped with its own chance. `seen` maps columns to their values."""
    belief = np.prod([[0.5, 0.5], *([1 - flips[c], flips[c]][:: 1 - 2 * v] for c, v in seen.items())], axis=0)
    joint = belief[:, None] / belief.sum() * np.where(np.eye(2), 1 - flips[action], flips[action])
    return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())


@pytest.fixture(scope="module")
def trained():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=10_000)
    dataset = table(labels[:, None] ^ (random.random((10_000, 3)) < FLIPS), labels)
    # Much exploration, or the states off the policy's path would be too few to pin their estimates.
    method = Dime(steps=400, exploration=0.8, batch_size=512, actions_per_state=3)
    return fit_method(method, training_data(dataset), Budget(2)), dataset.split(0)


@pytest.mark.parametrize("seen", [{}, {0: 1}, {1: 0}, {2: 1}])
def test_its_estimates_are_the_exact_conditional_mutual_information(trained, seen):
    fitted, split = trained
    flips = (split.train.values != split.train.labels[:, None]).double().mean(0).numpy()
    values = torch.tensor([[float(seen.get(column, 0)) for column in range(3)]])
    state = evidence(fitted.problem, values, torch.tensor([[column in seen for column in range(3)]]))
    estimates = fitted.policy(Budget(2)).information(state)[0]
    for action in set(range(3)) - set(seen):
        assert float(estimates[action]) == pytest.approx(exact_information(flips, seen, action), abs=0.035)


def test_it_buys_the_most_information_per_unit_of_cost(trained):
    fitted, rows = trained[0], trained[1].test
    assert fitted.play(rows, Budget(2)).actions[:, 0].unique().tolist() == [0]
    # x0 holds 0.37 nats and x1 0.13.
    dearer = replace(fitted.problem, prices=Prices(torch.tensor([4.0, 1.0, 1.0], dtype=torch.float64)))
    assert replace(fitted, problem=dearer).play(rows, Budget(6)).actions[:, 0].unique().tolist() == [1]


def test_it_stops_when_the_best_rate_is_below_alpha(trained):
    fitted, rows = trained[0], trained[1].test
    bought = {
        alpha: set(fitted.play(rows, Budget(alpha=alpha)).actions.unique().tolist()) - {STOP}
        for alpha in (0.5, 0.2, 0.02)
    }
    assert bought == {0.5: set(), 0.2: {0}, 0.02: {0, 1}}


@pytest.mark.parametrize(("max_weight", "weights"), [(10.0, [1, 2, 4, 1]), (3.0, [1, 2, 3, 1])])
def test_the_weighted_value_loss_by_hand(max_weight, weights):
    # The three actions are legal in 4, 2 and 1 of the 4 states.
    legal = torch.tensor([[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 0]]).bool()
    actions, errors = torch.tensor([[0], [1], [2], [0]]), torch.tensor([[1.0], [2.0], [3.0], [4.0]])
    assert float(Dime().value_loss(errors, actions, legal)) == 2.5
    found = DimeIpw(max_weight=max_weight).value_loss(errors, actions, legal)
    assert float(found) == pytest.approx(np.average([1, 2, 3, 4], weights=weights))
