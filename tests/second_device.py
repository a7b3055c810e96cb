"""A stand-in for a GPU: its tensors compute on the CPU, but like CUDA's they refuse to mix with CPU tensors."""

from collections import Counter
from functools import cache

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
aten = torch.ops.aten
CROSSING = (aten.copy_, aten._to_copy, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_)
PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.baddbmm)


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        outer = torch.Tensor._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), inner.storage_offset(), dtype=inner.dtype, device=f"{NAME}:0"
        )
        outer.inner = inner
        return outer

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        return run(function, arguments, keywords or {})

    def tolist(self):
        return self.inner.tolist()

    def __repr__(self):
        return f"Elsewhere({self.inner})"

    def __deepcopy__(self, memo):
        twin = self.detach().clone().requires_grad_(self.requires_grad)
        twin._is_param = getattr(self, "_is_param", False)
        return twin


def run(function, arguments, keywords):
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)]
    there = any(isinstance(tensor, Elsewhere) for tensor in tensors)
    here = any(not isinstance(tensor, Elsewhere) and tensor.ndim for tensor in tensors)
    crossing = function.overloadpacket in CROSSING and (
        isinstance(arguments[0], Elsewhere) or function is aten.copy_.default
    )
    if there and here and not crossing:
        raise RuntimeError(f"{function} got tensors on two devices")
    if keywords.get("device") is not None:
        there, keywords = torch.device(keywords["device"]).type == NAME, keywords | {"device": "cpu"}
    if there and keywords.get("generator") is not None:
        raise RuntimeError(f"{function} got a CPU generator")
    outer_of = {id(tensor.inner if isinstance(tensor, Elsewhere) else tensor): tensor for tensor in tensors}
    arguments, keywords = tree_map_only(Elsewhere, lambda tensor: tensor.inner, (arguments, keywords))
    result = function(*arguments, **keywords)
    if not there:
        return result
    written = function._schema.is_mutable
    return tree_map_only(
        torch.Tensor,
        lambda inner: outer_of.get(id(inner)) if written and id(inner) in outer_of else Elsewhere(inner),
        result,
    )


def plain_lstm_cell(inputs, state, input_weights, hidden_weights, input_bias, hidden_bias):
    """On any device but the CPU, torch's own calls a fused kernel that the CPU lacks."""
    linear = torch.nn.functional.linear
    gates = linear(inputs, input_weights, input_bias) + linear(state[0], hidden_weights, hidden_bias)
    take, keep, new, show = gates.chunk(4, 1)
    memory = keep.sigmoid() * state[1] + take.sigmoid() * new.tanh()
    return show.sigmoid() * memory.tanh(), memory


@cache
def _register():
    _setup_privateuseone_for_python_backend(NAME)
    torch._VF.lstm_cell = plain_lstm_cell
    library = torch.library.Library("aten", "IMPL")
    # torch.tensor(data, device=...) passes the dispatch mode by, and needs these three of a backend.
    library.impl(
        "empty_strided",
        lambda size, stride, dtype=None, **_: Elsewhere(torch.empty_strided(size, stride, dtype=dtype, device="cpu")),
        "PrivateUse1",
    )
    library.impl(
        "empty.memory_format",
        lambda size, dtype=None, **_: Elsewhere(torch.empty(size, dtype=dtype, device="cpu")),
        "PrivateUse1",
    )
    library.impl("_copy_from", lambda source, target, *_: (target.inner.copy_(source), target)[1], "PrivateUse1")
    return library


class SecondDevice(TorchDispatchMode):
    """Makes the device exist, and counts the matrix products on each."""

    def __init__(self):
        super().__init__()
        _register()
        self.products = Counter()

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if function.overloadpacket in PRODUCTS:
            self.products[arguments[0].device.type] += 1
        return run(function, arguments, keywords or {})
