"""A trained stage as bytes: named arrays plus JSON, in the safetensors format."""

import json
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np
import safetensors.torch
import torch
from torch import Tensor

State = dict[str, Any]
"""What a training leaves: nested dicts of tensors, NumPy arrays and JSON values. Anything else is pickled."""

_LAYOUT = "layout"


class PickledState(ValueError):
    pass


def pack(state: State, facts: Mapping[str, str] | None = None) -> bytes:
    """`facts` go into the file's header, where they can be read without torch."""
    arrays: dict[str, Tensor] = {}

    def keep(kind: str, array: Tensor) -> list[Any]:
        name = str(len(arrays))
        arrays[name] = array.detach().cpu().clone(memory_format=torch.contiguous_format)
        return [kind, name]

    def describe(value: Any) -> list[Any]:
        if isinstance(value, Tensor):
            return keep("tensor", value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return keep("array", torch.from_numpy(value.copy()))
        if isinstance(value, np.integer | np.floating | np.bool_):
            return ["json", value.item()]
        if value is None or type(value) in (bool, int, float, str):
            return ["json", value]
        if isinstance(value, dict) and all(type(key) is str for key in value):
            return ["dict", {key: describe(item) for key, item in value.items()}]
        if type(value) in (list, tuple):
            return [type(value).__name__, [describe(item) for item in value]]
        return keep("pickle", torch.frombuffer(bytearray(cloudpickle.dumps(value)), dtype=torch.uint8))

    layout = json.dumps(describe(state))
    return safetensors.torch.save(arrays, {**(facts or {}), _LAYOUT: layout})


def read_facts(blob: bytes) -> dict[str, str]:
    return json.loads(blob[8 : 8 + int.from_bytes(blob[:8], "little")])["__metadata__"]


def unpack(blob: bytes, allow_pickle: bool = True) -> State:
    """A fresh copy of the state. Only a plug-in's state can hold pickled objects."""
    arrays = safetensors.torch.load(blob)

    def rebuild(kind: str, content: Any) -> Any:
        match kind:
            case "json":
                return content
            case "dict":
                return {key: rebuild(*item) for key, item in content.items()}
            case "list":
                return [rebuild(*item) for item in content]
            case "tuple":
                return tuple(rebuild(*item) for item in content)
            case "pickle" if not allow_pickle:
                raise PickledState("the state holds objects other than arrays and JSON")
            case "pickle":
                return cloudpickle.loads(arrays[content].numpy().tobytes())
        # A copy is aligned like any new tensor, and alignment can change floating-point results.
        array = arrays[content]
        return array.to(torch.get_default_device(), copy=True) if kind == "tensor" else array.clone().numpy()

    return rebuild(*json.loads(read_facts(blob)[_LAYOUT]))
