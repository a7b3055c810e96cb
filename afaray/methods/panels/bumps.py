"""Gaussian bumps around small clusters of rows. Logistic regression on them is a kernel model (Nyström's method)."""

from collections.abc import Iterator

import torch
from torch import Tensor

from afaray.methods.state import State

_CENTRES, _ROWS_PER_CENTRE = 200, 3
# In the rows' total variance.
_SQUARED_WIDTHS = (2.0, 0.5)


def bumps_of_each_width(inputs: Tensor, plain: Tensor) -> Iterator[State]:
    """For the rows `inputs` [rows, inputs], which `plain` maps to points."""
    centred = (inputs - inputs.mean(0)) @ plain
    sizes, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    # Halfway to white, so that columns which repeat one another do not decide every distance.
    metric = plain @ axes * (sizes.clamp(min=0) + 0.01) ** -0.25
    points = inputs @ metric
    nearest = torch.cdist(points[:_CENTRES], points).topk(min(_ROWS_PER_CENTRE, len(points)), largest=False).indices
    for width in _SQUARED_WIDTHS:
        scale = (width * float(points.var(0, correction=0).sum()) + 1e-6) ** -0.5
        centres = points[nearest].mean(1) * scale
        sizes, axes = torch.linalg.eigh(_heights(centres, centres).double())
        kept = sizes > 1e-3
        yield {"metric": metric * scale, "centres": centres, "turn": (axes[:, kept] / sizes[kept].sqrt()).float()}


def bump_inputs(bumps: State, inputs: Tensor) -> Tensor:
    return _heights(inputs @ bumps["metric"], bumps["centres"]) @ bumps["turn"]


def _heights(points: Tensor, centres: Tensor) -> Tensor:
    return torch.cdist(points, centres).square_().clamp_(max=30).neg_().exp_()
