"""Pretraining without labels, for SEFS and F-Act: from a masked row, tell its values and which were masked."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.models.training import Curve, fit

BATCH_ROWS = 64
VALIDATION_ROWS = 2048


def masked_mean(amounts: Tensor, counted: Tensor) -> Tensor:
    """The mean over rows of each row's mean of `amounts` [rows, scores] where `counted` is 1; 0 if it is nowhere."""
    return ((amounts * counted).sum(1) / counted.sum(1).clamp(min=1)).mean()


def pretrain(
    network: nn.Sequential,
    train: tuple[Tensor, Tensor],
    validation: tuple[Tensor, Tensor],
    draw_gates: Callable[[int], Tensor],
    generator: torch.Generator,
    *,
    steps: int,
    learning_rate: float,
    mask_weight: float,
    masked_only: bool,
) -> Curve:
    """Teach `network` to reconstruct scores, and a second head on its last hidden layer to tell the gates.

    `train` and `validation` are scores [rows, scores] and where they are present. `draw_gates(n)` gives [n, scores],
    1 where a score is kept. The error is that of the present scores, or with `masked_only` of the masked among them.
    """
    body, value_head = network[:-1], network[-1]
    gate_head = nn.Linear(*value_head.get_parameter("weight").T.shape)

    def loss(scores: Tensor, present: Tensor, gates: Tensor) -> Tensor:
        kept = gates * present
        hidden = body(scores * kept)
        errors = functional.mse_loss(value_head(hidden), scores, reduction="none")
        of_gates = functional.binary_cross_entropy_with_logits(gate_head(hidden), kept)
        return masked_mean(errors, present - kept if masked_only else present) + mask_weight * of_gates

    def batch_loss(_: int) -> Tensor:
        rows = torch.randint(len(train[0]), (BATCH_ROWS,), generator=generator)
        return loss(train[0][rows], train[1][rows].float(), draw_gates(BATCH_ROWS))

    scores, present = (part[:VALIDATION_ROWS].float() for part in validation)
    gates = draw_gates(len(scores))
    return fit(
        nn.ModuleList([network, gate_head]),
        batch_loss,
        lambda: float(loss(scores, present, gates)),
        steps=steps,
        learning_rate=learning_rate,
        checks=5,
    )
