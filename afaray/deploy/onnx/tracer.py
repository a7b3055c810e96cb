"""Runs torch code on an example, and writes down as ONNX nodes whatever depends on the inputs.

The example is a single row. All shapes are then fixed, and a row's way through the code can be a branch of the graph.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from afaray.deploy.onnx.graph import Graph, Untranslatable, element_type
from afaray.deploy.onnx.operators import OPERATORS
from afaray.deploy.onnx.rewrites import REWRITES


class Tracer(TorchDispatchMode):
    """While it is entered, it follows every tensor that is computed from one that was given to `follow`."""

    def __init__(self) -> None:
        super().__init__()
        self.graph = Graph()
        # Tensors are known by their ids, so they have to stay alive.
        self._followed: dict[int, tuple[Tensor, str, int]] = {}
        self._writes: dict[int, int] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and skipping would take seconds to import

    def follow(self, example: Tensor, name: str) -> Tensor:
        if example.numel():
            self._followed[id(example)] = example, name, self._writes.get(_memory(example), 0)
        return example

    def follows(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self.follows, value))
        if not isinstance(value, Tensor):
            return False
        _, name, writes = self._followed.get(id(value), (None, None, 0))
        if writes != self._writes.get(_memory(value), 0):
            raise Untranslatable("writes into a part of a tensor")
        return name is not None

    def name(self, value: Any, dtype: torch.dtype | None = None) -> str:
        """What the graph calls a tensor, or a number of a given `dtype`."""
        if not self.follows(value):
            return self.graph.constant(value, dtype or value.dtype)
        return self.cast(self._followed[id(value)][1], value.dtype, dtype or value.dtype)

    def cast(self, name: str, own: torch.dtype, dtype: torch.dtype) -> str:
        return name if own == dtype else self.graph.add("Cast", name, to=element_type(dtype))

    def shaped(self, name: str, shape: Sequence[int]) -> str:
        return self.graph.add("Reshape", name, self.graph.constant(list(shape)))

    def branch(self, condition: Tensor, then: Callable[[], Tensor], otherwise: Callable[[], Tensor]) -> Tensor:
        """The graph computes only one of the two, which have the same shape."""
        if not self.follows(condition):
            return then() if condition else otherwise()
        test, branches = self.name(condition), {}
        for label, function in {"then_branch": then, "else_branch": otherwise}.items():
            with self.graph.nested(test + label):
                answer = function()
                branches[label] = self.graph.finished({}, [(self.name(answer), answer)])
        return self.follow(answer.clone(), self.graph.add("If", test, **branches))

    def repeat(
        self, going: Tensor, state: Sequence[Tensor], turn: Callable[..., Sequence[Tensor]], most: int
    ) -> list[Tensor]:
        """The `state` after at most so many turns. A turn returns whether to go on, and the next state."""
        start = [self.name(part) for part in (going, *state)]
        with self.graph.nested(" ".join(start)) as scope:
            inputs = {f"{scope}:{place}": part.clone() for place, part in enumerate([torch.tensor(0), going, *state])}
            after = turn(*[self.follow(part, name) for name, part in inputs.items()][2:])
            body = self.graph.finished(inputs, [(self.name(part), part) for part in after])
        names = self.graph.add_many("Loop", len(state), self.graph.constant(most), *start, body=body)
        return [self.follow(part.clone(), name) for part, name in zip(state, names, strict=True)]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, operator = kwargs or {}, func.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise Untranslatable("draws random numbers")
        if not self.follows([*args, *kwargs.values()]) or operator.endswith("_like") or operator.startswith("new_"):
            return func(*args, **kwargs)
        with self:  # within a rewrite, torch does not break its operators down by itself
            if (answer := func.decompose(*args, **kwargs)) is not NotImplemented:
                return answer
        if operator.endswith("_"):
            with self:
                answer = getattr(torch.ops.aten, operator[:-1])(*args, **kwargs)
            name, memory = self.name(answer, args[0].dtype), _memory(args[0])
            self._writes[memory] = self._writes.get(memory, 0) + 1
            return self.follow(func(*args, **kwargs), name)
        if operator in REWRITES:
            with self:
                return REWRITES[operator](*args, **kwargs)
        if operator not in OPERATORS:
            raise Untranslatable(f"uses torch's {operator}")
        answer = func(*args, **kwargs)
        if not isinstance(answer, Tensor):
            for part, name in zip(answer, OPERATORS[operator](self, answer, *args, **kwargs), strict=True):
                self.follow(part, name)
        elif answer.numel():
            self.follow(answer, OPERATORS[operator](self, answer, *args, **kwargs))
        return answer


class KeptInTorch(TorchFunctionMode):
    """Keeps the example's own numbers from leaving torch, and coming back as constants."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__) and self._tracer.follows(args[0]):
            raise Untranslatable("computes outside torch")
        return func(*args, **kwargs or {})


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
