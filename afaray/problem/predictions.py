"""A classifier's view of finished episodes."""

import torch
from torch import Tensor

from afaray.errors import ProtocolError
from afaray.metrics import SMALLEST_PROBABILITY
from afaray.problem.episode import chunks
from afaray.problem.policy import Classifier, Evidence
from afaray.problem.problem import Problem
from afaray.problem.rows import Rows
from afaray.problem.task import Task
from afaray.problem.trajectories import Trajectories

EVERY_STEP_UP_TO = 64
GRID_GROWTH = 1.125
_CELLS_PER_PASS = 1 << 20


def evidence(problem: Problem, values: Tensor, bought: Tensor) -> Evidence:
    """What is seen of `values` [rows, columns] by one who holds `bought` [rows, actions]."""
    if problem.image is not None and problem.image.patch > 1 and values.shape[1] > problem.n_actions:
        return Evidence(*problem.image.shown(values, bought), bought)
    mask = problem.unmasker.columns(bought)
    return Evidence(values.where(mask, torch.nan), mask, bought)


def step_grid(last: int) -> Tensor:
    """The steps at which predictions are made: each up to 64, then ever fewer, and the last."""
    steps = list(range(min(last, EVERY_STEP_UP_TO) + 1))
    while steps[-1] < last:
        steps.append(min(last, round(steps[-1] * GRID_GROWTH)))
    return torch.tensor(steps)


@torch.no_grad()
def probabilities_at(
    classifier: Classifier, problem: Problem, rows: Rows, trajectories: Trajectories, steps: Tensor
) -> Tensor:
    """[rows, len(steps), classes]: the prediction after each of `steps`. A finished row keeps its last state."""
    result = torch.empty(len(rows), len(steps), problem.n_classes)
    for index in chunks(len(rows)):
        chunk = trajectories.take(index)
        values, given = rows.values[index], rows.given[index]
        for places in torch.arange(len(steps)).split(max(1, _CELLS_PER_PASS // values.numel())):
            bought = chunk.bought(given, steps[places]).flatten(0, 1)
            seen = evidence(problem, values.repeat_interleave(len(places), 0), bought)
            answer = _checked(classifier.probabilities(seen), len(seen), problem.n_classes)
            result[index[:, None], places] = answer.view(len(index), len(places), -1)
    return result


def losses_at(
    classifier: Classifier, problem: Problem, rows: Rows, trajectories: Trajectories, steps: Tensor
) -> Tensor:
    """[len(steps)] float64: the mean cross-entropy after each of `steps`, weighted by any error costs."""
    probabilities = probabilities_at(classifier, problem, rows, trajectories, steps)
    logits = probabilities.double().clamp_(min=SMALLEST_PROBABILITY).log_()
    return Task(problem).loss(logits, rows.labels[:, None]).mean(0)


def final_loss(classifier: Classifier, problem: Problem, rows: Rows, trajectories: Trajectories) -> float:
    """The mean loss at the end of the episodes."""
    return float(losses_at(classifier, problem, rows, trajectories, torch.tensor([trajectories.actions.shape[1]])))


def _checked(answer: Tensor, n_rows: int, n_classes: int) -> Tensor:
    answer = torch.as_tensor(answer).float()
    if answer.shape != (n_rows, n_classes):
        raise ProtocolError(f"its classifier returned shape {list(answer.shape)}, not [{n_rows}, {n_classes}]")
    if not bool((answer >= 0).all() & ((answer.sum(1) - 1).abs() < 1e-3).all()):
        raise ProtocolError("its classifier returned NaN, negative numbers or rows that do not sum to 1")
    return answer
