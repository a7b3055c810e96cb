"""Boosted trees and a linear model on a few columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from afaray.methods.state import State
from afaray.models.predictors.boosting import ON_ONE_THREAD, objective, stored, targets
from afaray.problem.task import REGRESSION, Task

_LEAST_CHANCE = 1e-7
LOWEST_LOGIT = math.log(_LEAST_CHANCE)
# Beyond this, matrices of inputs by inputs cost more than they save.
MANY_INPUTS = 1000
_BOOSTING = ON_ONE_THREAD | {
    "metric": "None",
    "feature_pre_filter": False,
    "min_data_in_bin": 1,
    "min_data_per_group": 10,
}
_INTERCEPT_PENALTY = 0.01
_STRIDE, _PATIENCE = 5, 3


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled rows of some columns, both as they are, for trees, and coded, for smooth models."""

    values: Tensor
    inputs: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Tensor | slice) -> "Sample":
        return Sample(self.values[index], self.inputs[index], self.labels[index])


def mean_loss(task: Task, logits: Tensor, labels: Tensor) -> float:
    return float(task.plain_loss(logits, labels).mean())


class Boosting:
    """LightGBM, grown a few rounds at a time under the eye of held-out rows."""

    def __init__(self, train: Sample, held_out: Sample, levels: Tensor, task: Task, seed: int, **recipe: Any) -> None:
        import lightgbm

        self._task, leaf = task, min(recipe["min_data_in_leaf"], max(1, len(train) // (4 * task.n_outputs)))
        parameters = _BOOSTING | objective(task) | recipe | {"seed": seed, "min_data_in_leaf": leaf}
        categories = levels.nonzero()[:, 0].tolist()
        data = lightgbm.Dataset(
            train.values.numpy(), targets(task, train.labels), categorical_feature=categories, params=parameters
        )
        self.booster = lightgbm.Booster(parameters, data)
        self.booster.add_valid(
            data.create_valid(held_out.values.numpy(), targets(task, held_out.labels), params=parameters), "held out"
        )

    def grow(self, rounds: int) -> Tensor:
        """The logits of the held-out rows after so many more rounds."""
        for _ in range(rounds):
            self.booster.update()
        found = []

        def note(answers: np.ndarray, _: Any) -> list[Any]:
            if self._task.name == REGRESSION:
                found.append(self._task.from_margins(torch.tensor(answers[:, None], dtype=torch.float32)))
            else:
                chances = np.stack([1 - answers, answers], 1) if answers.ndim == 1 else answers
                found.append(torch.tensor(np.log(chances.clip(_LEAST_CHANCE), dtype=np.float32, order="C")))
            return []

        self.booster.eval_valid(note)
        return found[0]

    def finish(self, labels: Tensor, most_rounds: int) -> tuple[State, Tensor]:
        """Grow while the held-out rows, of these `labels`, gain. Returns the best trees, as a `Forest` reads
        them, and their answer.
        """
        best, best_loss, best_rounds = torch.empty(0), np.inf, 0
        for rounds in range(_STRIDE, most_rounds + 1, _STRIDE):
            logits = self.grow(_STRIDE)
            if (loss := mean_loss(self._task, logits, labels)) < best_loss * (1 - 2e-4):
                best, best_loss, best_rounds = logits, loss, rounds
            elif rounds - best_rounds >= _PATIENCE * _STRIDE:
                break
        return {"trees": stored(self.booster, best_rounds)}, best


def fit_linear(train: Sample, task: Task, penalty: float, iterations: int) -> Tensor:
    """The coefficients [inputs + 1, classes or 1] under a ridge `penalty`; the last are the intercepts."""
    if task.name == REGRESSION:
        return _ridge(train.inputs, task.encoded(train.labels), penalty)
    return _logistic(train, task.n_outputs, penalty, iterations)


def _ridge(inputs: Tensor, numbers: Tensor, penalty: float) -> Tensor:
    centre, mean = inputs.mean(0), numbers.mean(0)
    design, numbers = (inputs - centre).double(), (numbers - mean).double()
    if len(design) < design.shape[1]:  # the smaller of two systems with one solution
        slopes = design.T @ torch.linalg.solve(design @ design.T + penalty * torch.eye(len(design)), numbers)
    else:
        slopes = torch.linalg.solve(design.T @ design + penalty * torch.eye(len(centre)), design.T @ numbers)
    return torch.cat([slopes.float(), (mean - centre @ slopes.float())[None]])


def _logistic(train: Sample, n_classes: int, penalty: float, iterations: int) -> Tensor:
    from scipy.optimize import minimize

    inputs, labels, n_rows = train.inputs.numpy(), train.labels.numpy(), len(train)
    centre, prior = inputs.mean(0), (np.bincount(labels, minlength=n_classes) + 0.5) / (n_rows + n_classes / 2)
    design = np.concatenate([inputs - centre, np.ones((n_rows, 1), np.float32)], 1)
    penalties = np.append(np.full(len(centre), penalty), _INTERCEPT_PENALTY)[:, None]
    turn = _whitening(design, penalties[:, 0], prior @ (1 - prior) / n_classes)
    offsets, truth = np.log(prior).astype(np.float32)[:, None], (labels, np.arange(n_rows))

    def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = turn @ point.reshape(-1, n_classes)
        logits = coefficients.T.astype(np.float32) @ design.T + offsets
        logits -= logits.max(0)
        chances = np.exp(logits.clip(-30))
        totals = chances.sum(0)
        loss = (np.log(totals) - logits[truth]).sum(dtype=np.float64) + (penalties * coefficients**2).sum() / 2
        chances /= totals
        chances[truth] -= 1
        return loss, (turn.T @ ((chances @ design).T + penalties * coefficients)).ravel()

    options = {"maxiter": iterations, "ftol": 2e-3 / iterations}
    found = minimize(loss_and_slope, np.zeros(len(penalties) * n_classes), jac=True, method="L-BFGS-B", options=options)
    coefficients = turn @ found.x.reshape(-1, n_classes)
    coefficients[-1] += offsets[:, 0] - centre @ coefficients[:-1]
    return torch.tensor(coefficients, dtype=torch.float32)


def _whitening(design: np.ndarray, penalties: np.ndarray, variance: float) -> Any:
    """The map from coordinates in which the curvature is about 1 in every direction, so that few iterations do."""
    from scipy.linalg import solve_triangular
    from scipy.sparse import diags_array

    if len(penalties) > MANY_INPUTS:
        return diags_array((variance * np.square(design).sum(0) + penalties) ** -0.5)
    curvature = (design.T @ design).astype(np.float64) * variance
    curvature += np.diag(penalties + 1e-4 * curvature.diagonal())
    return solve_triangular(np.linalg.cholesky(curvature), np.eye(len(curvature)), lower=True).T


def linear_logits(task: Task, coefficients: Tensor, inputs: Tensor) -> Tensor:
    return task.from_margins(torch.addmm(coefficients[-1], inputs, coefficients[:-1]))
