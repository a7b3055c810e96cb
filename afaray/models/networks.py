"""Building plain networks, and rebuilding trained ones."""

import platform
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.problem.tracing import replaceable

Model = TypeVar("Model", bound=nn.Module)


_HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_FEWEST_PRODUCTS = 1 << 21
_FEWEST_SPARSE_INPUTS = 512
_DENSEST_SPARSE = 0.1


class _Hidden(nn.Linear):
    """A linear layer that sends large batches without gradients through oneDNN: twice as fast on AMD processors."""

    def forward(self, inputs: Tensor) -> Tensor:
        large = inputs.numel() * self.out_features >= _FEWEST_PRODUCTS
        if _HAS_ONEDNN and large and inputs.is_cpu and not torch.is_grad_enabled():
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
        return super().forward(inputs)


class _Sparse(_Hidden):
    """A first layer that, where few of a batch's inputs are not 0, adds up the weights of those alone."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs)
        # Each input's weights lie together in memory.
        self.weight = nn.Parameter(self.weight.detach().T.contiguous().T)

    def forward(self, inputs: Tensor) -> Tensor:
        cells = inputs.flatten()
        if (found := few_nonzero(cells)) is None:
            return super().forward(inputs)
        starts = torch.searchsorted(found, torch.arange(0, len(cells), self.in_features))
        sums = functional.embedding_bag(
            found % self.in_features, self.weight.T, starts, mode="sum", per_sample_weights=cells.gather(0, found)
        )
        return sums.view(*inputs.shape[:-1], -1) + self.bias


@replaceable
def few_nonzero(cells: Tensor) -> Tensor | None:
    """The places of the cells that are not 0, if they are few. NumPy finds them several times as fast as torch."""
    found = torch.from_numpy(np.flatnonzero(cells.detach().numpy() != 0)) if cells.is_cpu else None
    return None if found is None or len(found) > _DENSEST_SPARSE * len(cells) else found


def mlp(
    n_inputs: int, hidden: Sequence[int], n_outputs: int, dropout: float = 0.0, sparse: bool = False
) -> nn.Sequential:
    """`sparse` says that most inputs are often 0, as a masked row's are, and that those need no gradient."""
    layers: list[nn.Module] = []
    widths = [n_inputs, *hidden]
    for narrow, wide in pairwise(widths):
        kind = _Sparse if sparse and not layers and narrow >= _FEWEST_SPARSE_INPUTS else _Hidden
        layers += [kind(narrow, wide), nn.ReLU(inplace=True)]
        if dropout:
            layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers, nn.Linear(widths[-1], n_outputs))


def loaded(model: Model, weights: Mapping[str, Tensor]) -> Model:
    """`model` with these weights, frozen and in evaluation mode."""
    model.load_state_dict(weights)
    return model.requires_grad_(False).eval()
