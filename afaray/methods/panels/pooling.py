"""From several models' answers [models, rows, outputs] to one prediction."""

import numpy as np
import torch
from torch import Tensor

from afaray.methods.state import State
from afaray.models.predictors.spread import fit_spread, with_spread
from afaray.problem import Problem
from afaray.problem.task import Task

# One over the variance of a model's weight in a pool, before the validation rows are seen.
_PENALTY = 16.0


def pool_weights(task: Task, answers: Tensor, labels: Tensor) -> Tensor:
    """[models]: the weights, none negative, under which the sum of `answers` predicts best.

    They are drawn towards a plain average, so a few rows move them little. One model's weight is its sharpness.
    """
    from scipy.optimize import minimize

    answers, even = answers.double(), np.full(len(answers), 1 / len(answers))

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.tensor(point, requires_grad=True)
        loss = len(labels) * task.in_nats(task.plain_loss(torch.tensordot(weights, answers, 1), labels).mean())
        slope = torch.autograd.grad(loss, weights)[0].numpy()
        return loss.item() + _PENALTY * ((point - even) ** 2).sum() / 2, slope + _PENALTY * (point - even)

    found = minimize(objective, even, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(even))
    return torch.tensor(found.x, dtype=torch.float32)


def fit_finish(problem: Problem, learnt: Tensor, logits: Tensor, cues: Tensor, labels: Tensor) -> State:
    """What `finished` needs, from the pooled `logits` of validation rows. The models know the labels `learnt`."""
    task = problem.task
    if problem.target is None:  # no number of training rows justifies certainty
        return {"floor": task.prior(learnt).exp() / (2 * len(learnt) + 2)}
    return {"spread": fit_spread(problem.target, logits, cues, task.plain_loss(logits, labels), len(labels))}


def finished(problem: Problem, state: State, logits: Tensor, cues: Tensor) -> Tensor:
    """[rows, outputs]. `cues` [rows, cues] hint at how far off a number is; classes need none."""
    if problem.target is None:
        return logits.softmax(1) * (1 - state["floor"].sum()) + state["floor"]
    return problem.task.outputs(with_spread(problem.target, logits, cues, state["spread"]))
