"""The training loop of every supervised model."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

Curve = list[tuple[int, float]]
"""A score at each of some training steps."""

_WARM_UP = 0.1
_REFERENCE_ROWS = 600


def steps_for(n_rows: int, base: int, most: int) -> int:
    """A step count that is `base` for up to 600 rows and grows with the root of their number."""
    return min(most, round(base * math.sqrt(max(1.0, n_rows / _REFERENCE_ROWS))))


class BestWeights:
    """Remembers a model's weights at its lowest validation loss, and the curve of those losses."""

    def __init__(self, model: nn.Module, first_step: float = 0.0) -> None:
        self._first_step = first_step
        self.curve: Curve = []
        self.loss = math.inf
        self._model = model
        self._weights: dict[str, Tensor] = {}

    def offer(self, step: int, loss: float) -> None:
        self.curve.append((step, loss))
        if loss < self.loss and step >= self._first_step:
            self.loss = loss
            self._weights = {name: value.detach().clone() for name, value in self._model.state_dict().items()}

    def restore(self) -> None:
        if not self._weights:
            raise FloatingPointError("Training diverged: no validation loss was finite. Lower the learning rate.")
        self._model.load_state_dict(self._weights)


def fit(
    model: nn.Module,
    batch_loss: Callable[[int], Tensor],
    validation_loss: Callable[[], float],
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.01,
    rate_shares: Mapping[nn.Module, float] | None = None,
    checks: int = 10,
    keep_from: float = 0.0,
) -> Curve:
    """Minimise `batch_loss(step)` by AdamW on a one-cycle rate, and keep the weights that validate best.

    `rate_shares` lets parts of the model learn at a share of the rate. No weights are kept before the share
    `keep_from` of the steps. The model is left in evaluation mode.
    Returns the validation loss at each of `checks` evenly spaced steps.
    """
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(_groups(trainable, weight_decay, rate_shares or {}), learning_rate, fused=True)
    best = BestWeights(model, first_step=keep_from * steps)
    check_at = {math.ceil(steps * check / checks) for check in range(1, checks + 1)}
    model.train()
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = learning_rate * group["share"] * _one_cycle((step + 0.5) / steps)
        for parameter in trainable:
            parameter.grad = None
        batch_loss(step).backward()
        optimiser.step()
        if step + 1 in check_at:
            model.eval()
            with torch.no_grad():
                best.offer(step + 1, validation_loss())
            model.train()
    best.restore()
    model.eval()
    return best.curve


def _groups(
    parameters: list[nn.Parameter], weight_decay: float, rate_shares: Mapping[nn.Module, float]
) -> list[dict[str, Any]]:
    share_of = {parameter: share for part, share in rate_shares.items() for parameter in part.parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in parameters:
        # Decaying biases would pull the predictions away from the data's class frequencies.
        decay = weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((share_of.get(parameter, 1.0), decay), []).append(parameter)
    return [{"params": members, "share": share, "weight_decay": decay} for (share, decay), members in groups.items()]


def _one_cycle(progress: float) -> float:
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return 0.5 * (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP)))
