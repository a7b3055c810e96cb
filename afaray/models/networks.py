"""Building plain networks, and rebuilding trained ones."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


def mlp(n_inputs: int, hidden: Sequence[int], n_outputs: int, dropout: float = 0.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    widths = [n_inputs, *hidden]
    for narrow, wide in pairwise(widths):
        layers += [nn.Linear(narrow, wide), nn.ReLU(inplace=True)]
        if dropout:
            layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers, nn.Linear(widths[-1], n_outputs))


def loaded(model: Model, weights: Mapping[str, Tensor]) -> Model:
    """`model` with these weights, frozen and in evaluation mode."""
    model.load_state_dict(weights)
    return model.requires_grad_(False).eval()
