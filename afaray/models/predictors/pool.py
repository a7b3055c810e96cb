"""Weighs several models' opinions, and calibrates them, by how much of what matters a row holds."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from afaray.problem.task import Task

WHOLE = "whole_trees"
"""The member that knows complete rows only."""

_KNOTS = (0.0, 0.3, 0.7, 0.9, 1.0)
_LEAST_LOG_CHANCE = -12.0
_LARGEST_WEIGHT = 2.0
_ROWS_BEHIND_PRIOR = 5.0
_ROWS_BEHIND_SMOOTHNESS = 3.0
_LEAST_WEIGHT = 0.1
_STANDARD_ERRORS = 2
_CLEAR_LEAD = 0.02


def nearness(bought: Tensor, relevance: Tensor) -> Tensor:
    """[rows, knots]: where the share of `relevance` that a row holds lies between the knots. Each row sums to 1."""
    knots = torch.tensor(_KNOTS)
    passed = ((bought.float() @ relevance)[:, None] - knots[:-1]).div(knots.diff()).clamp(0, 1)
    return functional.pad(passed, (1, 0), value=1.0) - functional.pad(passed, (0, 1))


def opinion(log_probabilities: Tensor, log_prior: Tensor) -> Tensor:
    """What a model adds to the prior. No model may be surer than any training set justifies."""
    return log_probabilities.clamp(min=_LEAST_LOG_CHANCE) - log_prior


class Pool:
    """The members' opinions of masked validation rows."""

    def __init__(self, task: Task, log_prior: Tensor, nearness: Tensor, labels: Tensor, row_of_state: Tensor) -> None:
        self.opinions: dict[str, Tensor] = {}
        """For each member [states, outputs]."""
        self._task = task
        self._log_prior, self._nearness, self._labels = log_prior, nearness.double(), labels
        self._row_of_state, self._n_rows = row_of_state, len(row_of_state.unique())

    def weights(self) -> dict[str, Tensor]:
        """[knots] for each member that has enough say to be worth its time."""
        weights = self._best(list(self.opinions))
        least = min(_LEAST_WEIGHT, max(float(own.max()) for name, own in weights.items() if name != WHOLE))
        kept = [name for name, own in weights.items() if own.max() >= least]
        return {name: own.float() for name, own in (weights if kept == list(weights) else self._best(kept)).items()}

    def clearly_beats(self, weights: Mapping[str, Tensor], member: str) -> bool:
        """Whether the pool's loss is lower than the member's own by 2 % and two standard errors."""
        alone = self._losses({member: torch.ones(len(_KNOTS))})
        return bool(assured_lead(alone - self._losses(weights), self._row_of_state) > _CLEAR_LEAD * alone.mean())

    def logits(self, weights: Mapping[str, Tensor]) -> Tensor:
        added = sum((self._nearness @ own.double())[:, None] * self.opinions[name] for name, own in weights.items())
        return self._log_prior + added

    def _losses(self, weights: Mapping[str, Tensor]) -> Tensor:
        return self._task.plain_loss(self.logits(weights), self._labels)

    def _best(self, names: list[str]) -> dict[str, Tensor]:
        """With few rows the weights stay near a plain average."""
        from scipy import optimize

        has_say = torch.tensor([[name != WHOLE or knot == 1 for knot in _KNOTS] for name in names]).double()
        prior = has_say / has_say.sum(0)

        @torch.enable_grad()
        def loss_and_slope(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            weights = torch.tensor(numbers.reshape(prior.shape), requires_grad=True)
            shift = weights - prior
            pull = _ROWS_BEHIND_PRIOR * shift.square().sum() + _ROWS_BEHIND_SMOOTHNESS * shift.diff().square().sum()
            loss = self._task.in_nats(self._losses(dict(zip(names, weights, strict=True))).mean())
            loss = loss + pull / len(_KNOTS) / self._n_rows
            return loss.item(), torch.autograd.grad(loss, weights)[0].flatten().numpy()

        bounds = [(0.0, _LARGEST_WEIGHT * free) for free in has_say.flatten().tolist()]
        best = optimize.minimize(loss_and_slope, prior.flatten().numpy(), jac=True, bounds=bounds, tol=1e-6).x
        return dict(zip(names, torch.tensor(best).view_as(prior), strict=True))


def assured_lead(leads: Tensor, row_of_state: Tensor) -> Tensor:
    """The mean of `leads` [states], less two standard errors. Both are over rows, since each has several states."""
    _, rows, n_states = row_of_state.unique(return_inverse=True, return_counts=True)
    by_row = leads.new_zeros(len(n_states)).index_add(0, rows, leads) / n_states
    return by_row.mean() - _STANDARD_ERRORS * by_row.std(correction=0) / math.sqrt(len(by_row))
