"""Runs torch code on a device without each line having to name it."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from afaray.problem.unmasker import Unmasker

Held = TypeVar("Held")

_LEAVING_TORCH = (Tensor.numpy, Tensor.__array__)
_CROSSING_ON_PURPOSE = (Tensor.to, Tensor.copy_, Tensor.cpu, torch._has_compatible_shallow_copy_type)


@contextmanager
def on_device(name: str) -> Iterator[None]:
    """New tensors are made on the device, and a CPU tensor follows them there when it meets one."""
    if name == "cpu":
        yield
        return
    if name.startswith("cuda"):
        # Left alone, a GPU adds in whatever order its threads finish.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    device = torch.empty(0, device=name).device
    with device, _Bridge(device):
        yield


def moved(held: Held, device: str | torch.device) -> Held:
    """`held` with the tensors of its dataclasses on `device`."""
    if isinstance(held, Tensor):
        return held.to(device)  # type: ignore[return-value]
    if torch.device(device).type == "cpu" or not (is_dataclass(held) or isinstance(held, Unmasker)):
        return held
    twin = copy.copy(held)
    vars(twin).update({name: moved(value, device) for name, value in vars(held).items()})
    return twin


class _Bridge(TorchFunctionMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Sequence[Any] = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if function in _LEAVING_TORCH:
            return function(arguments[0].cpu(), *arguments[1:], **keywords)
        generator = keywords.get("generator")
        if generator is not None and generator.device.type == "cpu":
            # Streams stay on the CPU, so that a seed gives the same draws on any device.
            with torch.device("cpu"):
                drawn = _call_on("cpu", function, arguments, keywords)
            return arguments[0].copy_(drawn) if _in_place(function) else drawn.to(self._device)
        places = {leaf.device for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, Tensor)}
        if len(places) < 2 or function in _CROSSING_ON_PURPOSE:
            return function(*arguments, **keywords)
        return _call_on(arguments[0].device if _in_place(function) else self._device, function, arguments, keywords)


def _in_place(function: Callable[..., Any]) -> bool:
    name = getattr(function, "__name__", "")
    return name.startswith(("__i", "__set")) if name.endswith("__") else name.endswith("_")


def _call_on(
    device: str | torch.device, function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    arguments, keywords = tree_map_only(Tensor, lambda tensor: tensor.to(device), (arguments, keywords))
    return function(*arguments, **keywords)
