"""Building plain networks, and rebuilding trained ones."""

import platform
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


_HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_FEWEST_PRODUCTS = 1 << 21


class _Hidden(nn.Linear):
    """A linear layer that sends large batches without gradients through oneDNN: twice as fast on AMD processors."""

    def forward(self, inputs: Tensor) -> Tensor:
        large = inputs.numel() * self.out_features >= _FEWEST_PRODUCTS
        if _HAS_ONEDNN and large and inputs.is_cpu and not torch.is_grad_enabled():
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
        return super().forward(inputs)


def mlp(n_inputs: int, hidden: Sequence[int], n_outputs: int, dropout: float = 0.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    widths = [n_inputs, *hidden]
    for narrow, wide in pairwise(widths):
        layers += [_Hidden(narrow, wide), nn.ReLU(inplace=True)]
        if dropout:
            layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers, nn.Linear(widths[-1], n_outputs))


def loaded(model: Model, weights: Mapping[str, Tensor]) -> Model:
    """`model` with these weights, frozen and in evaluation mode."""
    model.load_state_dict(weights)
    return model.requires_grad_(False).eval()
