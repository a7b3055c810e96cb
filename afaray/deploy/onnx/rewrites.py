"""Torch's other operators, in terms of those that have an ONNX node. Each has the signature of torch's own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from afaray.deploy.onnx.graph import Untranslatable

# Below this, a logarithm or an exponential is its first term to float32's precision.
_TINY = 1e-8


def _clamp(values: Tensor, low: Any = None, high: Any = None) -> Tensor:
    values = values if low is None else values.maximum(torch.as_tensor(low, dtype=values.dtype))
    return values if high is None else values.minimum(torch.as_tensor(high, dtype=values.dtype))


def _nan_to_num(values: Tensor, nan: float | None = None) -> Tensor:
    largest = torch.finfo(values.dtype).max
    return values.masked_fill(values.isnan(), nan or 0.0).clamp(-largest, largest)


def _pow(values: Tensor, exponent: Any) -> Tensor:
    if not isinstance(exponent, int | float) or exponent != 2:
        raise Untranslatable("uses a power other than the square")
    return values * values


def _remainder(values: Tensor, divisor: int) -> Tensor:
    return values - (values.double() / divisor).floor().to(values.dtype) * divisor


def _near_zero(function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    return values.where(values.abs() < _TINY, function(values.double()).to(values.dtype))


def _logsumexp(values: Tensor, dim: list[int]) -> Tensor:
    top = values.amax(dim, keepdim=True)
    return ((values - top).exp().sum(dim, keepdim=True).log() + top).squeeze(dim)


def _split(values: Tensor, sizes: int | Sequence[int], dim: int = 0) -> list[Tensor]:
    return [values.index_select(dim, places) for places in torch.arange(values.shape[dim]).split(sizes)]


def _pad(values: Tensor, widths: Sequence[int], value: float = 0) -> Tensor:
    before, after = (values.new_full((*values.shape[:-1], width), value) for width in widths)
    return torch.cat([before, values, after], -1)


def _searchsorted(ordered: Tensor, values: Tensor, right: bool = False) -> Tensor:
    ordered = ordered if ordered.ndim == 1 else ordered[:, None]
    return (
        (ordered <= values[..., None] if right else ordered < values[..., None]).int().sum(-1, dtype=torch.int32).long()
    )


def _distances(points: Tensor, centres: Tensor, *_: Any) -> Tensor:
    squares = points.square().sum(-1, keepdim=True) + centres.square().sum(-1) - points @ (2 * centres.mT)
    return squares.clamp(min=0).sqrt()


def _cholesky(matrix: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    """Gaussian elimination, written out. The second answer says that it went well."""
    size, columns = matrix.shape[-1], []
    for place in range(size):
        columns.append(column := matrix[..., place : place + 1])
        matrix = matrix - column * (column.mT / column[..., place : place + 1, :])
    lower = torch.cat(columns, -1) * torch.ones(size, size, dtype=matrix.dtype).tril()
    return lower / lower.diagonal(0, -2, -1).sqrt()[..., None, :], torch.zeros(matrix.shape[:-2], dtype=torch.int32)


def _solve_triangular(matrix: Tensor, right: Tensor, upper: bool) -> Tensor:
    """Inverts blocks on the diagonal, whose size doubles each time."""
    lower, places = matrix.mT if upper else matrix, torch.arange(matrix.shape[-1])
    inverse = torch.eye(len(places), dtype=matrix.dtype) / lower.diagonal(0, -2, -1)[..., None]
    for doublings in range((len(places) - 1).bit_length()):
        blocks = places >> doublings
        between = (blocks[:, None] % 2 == 1) & (blocks[:, None] == blocks + 1)
        inverse = inverse - inverse @ (lower * between) @ inverse
    return (inverse.mT if upper else inverse) @ right


def _depends_on_values(*_: Any) -> None:
    raise Untranslatable("takes steps that depend on the values in a way that a graph cannot follow")


REWRITES: dict[str, Callable[..., Any]] = {
    "ne": lambda one, other: ~(one == other),
    "rsub": lambda one, other: torch.tensor(other, dtype=torch.result_type(one, other)) - one,
    "reciprocal": lambda values: torch.ones(()) / values,
    "addmm": lambda base, left, right: left @ right + base,
    "addcmul": lambda base, one, other: base + one * other,
    "lerp": lambda start, end, share: start + share * (end - start),
    "silu": lambda values: values * values.sigmoid(),
    "xlogy": lambda one, other: (one * other.log()).masked_fill(one == 0, 0.0),
    "special_entr": lambda values: -torch.xlogy(values, values),
    "log1p": lambda values: _near_zero(lambda precise: (precise + 1).log(), values),
    "expm1": lambda values: _near_zero(lambda precise: precise.exp() - 1, values),
    "round": lambda values, decimals=0: (values * 10**decimals + 0.5).floor() / 10**decimals,
    "masked_fill": lambda values, mask, value: torch.where(mask, torch.tensor(value, dtype=values.dtype), values),
    "index_fill": lambda values, dim, places, value: values.masked_fill(
        torch.zeros_like(values, dtype=torch.bool).index_fill(dim, places, True), value
    ),
    "stack": lambda parts, dim=0: torch.cat([part.unsqueeze(dim) for part in parts], dim),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "nan_to_num": _nan_to_num,
    "pow": _pow,
    "remainder": _remainder,
    "logsumexp": _logsumexp,
    "split": _split,
    "split_with_sizes": _split,
    "constant_pad_nd": _pad,
    "searchsorted": _searchsorted,
    "_cdist_forward": _distances,
    "_euclidean_dist": _distances,
    "linalg_cholesky_ex": _cholesky,
    "linalg_solve_triangular": _solve_triangular,
    "_local_scalar_dense": _depends_on_values,
    "nonzero": _depends_on_values,
}
