from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from afaray.methods.fitting import fit_method
from afaray.methods.permutation import Permutation
from afaray.methods.random import Random
from afaray.problem import Budget, Prices
from tests.problems import table, training_data


def graded():
    """The classes lie 0, 2, 0.7 and 1.3 deviations apart in the four columns."""
    labels = np.arange(1500) % 2
    return table(np.random.default_rng(0).normal(labels[:, None] * [0, 2, 0.7, 1.3], 1), labels)


@pytest.fixture(scope="module")
def ranked():
    return fit_method(Permutation(), training_data(graded()), Budget(alpha=0.1))


def test_permutation_ranks_by_signal(ranked):
    assert ranked.play(graded().split(0).test, Budget(4)).actions.unique(dim=0).tolist() == [[1, 3, 2, 0]]


def test_a_ranking_skips_what_is_too_dear(ranked):
    problem = replace(ranked.problem, prices=Prices(torch.tensor([1.0, 1.0, 1.0, 5.0], dtype=torch.float64)))
    assert replace(ranked, problem=problem).play(graded().split(0).test, Budget(3)).actions[0].tolist() == [1, 2, 0]


@pytest.mark.parametrize("method", [Permutation, Random])
def test_it_stops_at_the_length_of_least_validation_loss_plus_cost(ranked, method):
    split = graded().split(0)
    fitted = fit_method(method(), training_data(graded()), Budget(alpha=0.1), known=ranked)
    model, rows = fitted.context(Budget()).classifier, split.validation
    order, losses = fitted.play(rows, Budget(4)).actions, []
    for length in range(5):
        bought = functional.one_hot(order[:, :length], 4).any(1)
        losses.append(
            float(functional.cross_entropy(model.logits(model.encoder.scores(rows.values), bought), rows.labels))
        )
    alphas = (0.001, 0.04, 0.11, 1.0)
    expected = [[int(np.argmin(losses + alpha * np.arange(5)))] for alpha in alphas]
    assert [fitted.play(split.test, Budget(alpha=alpha)).lengths.unique().tolist() for alpha in alphas] == expected
    assert expected[0] >= [3] and expected[-1] == [0]


def test_random_is_uniform_over_the_legal_actions(ranked):
    first = replace(ranked, method=Random()).play(graded().split(0).train, Budget(1)).actions[:, 0]
    assert (first.bincount() / len(first)).tolist() == pytest.approx([0.25] * 4, abs=0.05)
