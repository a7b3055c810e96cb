"""Boosted trees and logistic regression on a few columns, and the pooling of several models' answers."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from afaray.methods.contexts import State

LEAST_CHANCE = 1e-7
# Beyond this, matrices of inputs by inputs cost more than they save.
MANY_INPUTS = 1000
_BOOSTING = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "metric": "None",
    "feature_pre_filter": False,
    "min_data_in_bin": 1,
    "min_data_per_group": 10,
    # The first steps of a rare class would otherwise overshoot without bound.
    "max_delta_step": 4.0,
}
_INTERCEPT_PENALTY = 0.01
# One over the variance of a model's weight in a pool, before the validation rows are seen.
_POOLING_PENALTY = 16.0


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


def surprise(logits: Tensor, labels: Tensor) -> float:
    return float(torch.nn.functional.cross_entropy(logits, labels))


class Boosting:
    """LightGBM, grown a few rounds at a time under the eye of held-out rows."""

    def __init__(
        self, train: Sample, held_out: Sample, levels: Tensor, n_classes: int, seed: int, **recipe: Any
    ) -> None:
        import lightgbm

        task = {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {"objective": "binary"}
        leaf = min(recipe["min_data_in_leaf"], max(1, len(train) // (4 * n_classes)))
        parameters = _BOOSTING | task | recipe | {"seed": seed, "min_data_in_leaf": leaf}
        categories = levels.nonzero()[:, 0].tolist()
        data = lightgbm.Dataset(
            train.values.numpy(), train.labels.numpy(), categorical_feature=categories, params=parameters
        )
        self.booster = lightgbm.Booster(parameters, data)
        self.booster.add_valid(
            data.create_valid(held_out.values.numpy(), held_out.labels.numpy(), params=parameters), "held out"
        )

    def grow(self, rounds: int) -> Tensor:
        """The log-probabilities of the held-out rows after so many more rounds."""
        for _ in range(rounds):
            self.booster.update()
        found = []

        def note(chances: np.ndarray, _: Any) -> list[Any]:
            chances = np.stack([1 - chances, chances], 1) if chances.ndim == 1 else chances
            found.append(torch.tensor(np.log(chances.clip(LEAST_CHANCE), dtype=np.float32, order="C")))
            return []

        self.booster.eval_valid(note)
        return found[0]

    def finish(self, labels: Tensor, most_rounds: int, stride: int = 5, patience: int = 3) -> tuple[State, Tensor]:
        """Grow while the held-out rows, of these `labels`, gain. Returns the best trees, as a `Forest` reads
        them, and their answer.
        """
        best, best_loss, best_rounds = torch.empty(0), np.inf, 0
        for rounds in range(stride, most_rounds + 1, stride):
            logits = self.grow(stride)
            if (loss := surprise(logits, labels)) < best_loss * (1 - 2e-4):
                best, best_loss, best_rounds = logits, loss, rounds
            elif rounds - best_rounds >= patience * stride:
                break
        text = self.booster.model_to_string(num_iteration=best_rounds)
        return {"trees": np.frombuffer(zlib.compress(text.encode(), 1), np.uint8)}, best


def fit_linear(train: Sample, n_classes: int, penalty: float, iterations: int) -> Tensor:
    """Logistic regression's coefficients [inputs + 1, classes] under a ridge `penalty`; the last are the intercepts."""
    from scipy.optimize import minimize

    inputs, labels, n_rows = train.inputs.numpy(), train.labels.numpy(), len(train)
    centre, prior = inputs.mean(0), (np.bincount(labels, minlength=n_classes) + 0.5) / (n_rows + n_classes / 2)
    design = np.concatenate([inputs - centre, np.ones((n_rows, 1), np.float32)], 1)
    penalties = np.append(np.full(len(centre), penalty), _INTERCEPT_PENALTY)[:, None]
    turn = _whitening(design, penalties[:, 0], prior @ (1 - prior) / n_classes)
    offsets, truth = np.log(prior).astype(np.float32)[:, None], (labels, np.arange(n_rows))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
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
    found = minimize(objective, np.zeros(len(penalties) * n_classes), jac=True, method="L-BFGS-B", options=options)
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


def linear_logits(coefficients: Tensor, inputs: Tensor) -> Tensor:
    return torch.addmm(coefficients[-1], inputs, coefficients[:-1]).log_softmax(1)


def pool_weights(answers: Tensor, labels: Tensor) -> Tensor:
    """[models]: the weights, none negative, under which the sum of `answers` [models, rows, classes] predicts best.

    They are drawn towards a plain average, so a few rows move them little. One model's weight is its sharpness.
    """
    from scipy.optimize import minimize

    logs, even = answers.double().numpy(), np.full(len(answers), 1 / len(answers))
    logs = logs - logs[:, np.arange(len(labels)), labels.numpy()][..., None]

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = np.tensordot(weights, logs, 1)
        top = pooled.max(1, keepdims=True)
        chances = np.exp(pooled - top)
        totals = chances.sum(1, keepdims=True)
        loss = (top + np.log(totals)).sum() + _POOLING_PENALTY * ((weights - even) ** 2).sum() / 2
        return loss, np.tensordot(logs, chances / totals, 2) + _POOLING_PENALTY * (weights - even)

    found = minimize(objective, even, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(even))
    return torch.tensor(found.x, dtype=torch.float32)
