"""A small network on coded columns: the smooth member of a pool."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.panels.learners import Sample, mean_loss
from afaray.methods.state import State
from afaray.models.training import fit
from afaray.problem.task import Task

BATCH = 192


def network_logits(layers: list[Tensor], inputs: Tensor) -> Tensor:
    """`layers` are weights and biases in turn."""
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        inputs = functional.silu(functional.linear(inputs, weights, biases))
    return functional.linear(inputs, *layers[-2:])


def fit_network(
    task: Task,
    batch: Callable[[], tuple[Tensor, Tensor]],
    validation: Sample,
    prior: Tensor,
    width: int,
    steps: int,
    decay: float,
) -> tuple[State, Tensor]:
    """On inputs and labels from `batch`. It starts from the logits `prior`.

    Returns its state, and its answer to the validation rows.
    """
    model = nn.Sequential(
        nn.Linear(validation.inputs.shape[1], width), nn.Linear(width, width), nn.Linear(width, len(prior))
    )
    layers: list[Tensor] = list(model.parameters())
    layers[-1].data = prior.clone()

    def batch_loss(_: int) -> Tensor:
        inputs, labels = batch()
        return task.training_loss(network_logits(layers, inputs), labels)

    def validation_loss() -> float:
        return mean_loss(task, network_logits(layers, validation.inputs), validation.labels)

    fit(model, batch_loss, validation_loss, steps=steps, learning_rate=0.015, weight_decay=decay, checks=8)
    layers = [layer.detach() for layer in layers]
    return {"layers": layers}, task.normalised(network_logits(layers, validation.inputs))


def jittered(inputs: Tensor, share: float) -> Tensor:
    """Differences between other rows are noise of the right shape, and cheaper than random numbers."""
    return torch.add(inputs, inputs.diff(dim=0, append=inputs[:1]).roll(2, 0), alpha=share)
