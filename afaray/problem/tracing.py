"""The places at which an export to ONNX steps in, since their code depends on the values or leaves torch."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

_Given = ParamSpec("_Given")
_Answer = TypeVar("_Answer")

SUBSTITUTES: ContextVar[Mapping[Callable[..., Any], Callable[..., Any]] | None] = ContextVar(
    "substitutes", default=None
)


def replaceable(function: Callable[_Given, _Answer]) -> Callable[_Given, _Answer]:
    """Marks a function for which `afaray.deploy.onnx.substitutes` has another."""

    @wraps(function)
    def marked(*args: _Given.args, **kwargs: _Given.kwargs) -> _Answer:
        return (SUBSTITUTES.get() or {}).get(marked, function)(*args, **kwargs)

    return marked


@replaceable
def by_group(groups: Tensor, answers: Sequence[Callable[..., Tensor]], width: int, *parts: Tensor) -> Tensor:
    """[rows, width]. `groups` [rows] says which of `answers` serves a row, and each gets its own rows of `parts`."""
    result = torch.empty(len(groups), width)
    for group in groups.unique().tolist():
        rows = groups == group
        result[rows] = answers[group](*(part[rows] for part in parts))
    return result
