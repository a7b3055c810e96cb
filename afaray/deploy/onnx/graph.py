"""Collects ONNX nodes. A value is named by a hash of what makes it, so that nothing is computed twice."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import torch
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor

ML = "ai.onnx.ml"
# A larger constant is stored once for all branches. A smaller one is faster within its own.
_MOST_LOCAL_BYTES = 1024


class Untranslatable(Exception):
    """The code does something that has no counterpart here. The message says what, beginning with a verb."""


def element_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(str(dtype).removeprefix("torch.")))


def declared(name: str, dtype: torch.dtype, shape: Sequence[int | str]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), list(shape))


@dataclass
class _Scope:
    name: str
    nodes: dict[str, NodeProto] = field(default_factory=dict)


class Graph:
    def __init__(self) -> None:
        self._scopes = [_Scope("policy")]
        self._constants: dict[str, TensorProto] = {}

    def constant(self, value: Any, dtype: torch.dtype = torch.int64) -> str:
        tensor = value.detach().to(dtype) if isinstance(value, Tensor) else torch.tensor(value, dtype=dtype)
        stored = numpy_helper.from_array(tensor.numpy())
        stored.name = _hash(stored.SerializeToString())
        return self._constants.setdefault(stored.name, stored).name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.add_many(operator, 1, *inputs, **attributes)[0]

    def add_many(self, operator: str, n_outputs: int, *inputs: str, **attributes: Any) -> list[str]:
        node = helper.make_node(operator, inputs, [], **attributes)
        content = _hash(node.SerializeToString())
        for scope in self._scopes:
            if (name := _hash(f"{scope.name} {content}".encode())) in scope.nodes:
                return list(scope.nodes[name].output)
        node.output.extend([name, *(f"{name}.{place}" for place in range(1, n_outputs))])
        scope.nodes[name] = node
        return list(node.output)

    @contextmanager
    def nested(self, label: str) -> Iterator[str]:
        """The scope of a branch or a loop's body, and its name."""
        self._scopes.append(_Scope(_hash(label.encode())))
        try:
            yield self._scopes[-1].name
        finally:
            self._scopes.pop()

    def finished(self, inputs: Mapping[str, Any], outputs: Sequence[tuple[str, Tensor]]) -> GraphProto:
        """The innermost scope. Each of its inputs and outputs has a name, and an example of its type and shape."""
        names = {f"{self._scopes[-1].name}.{place}": output for place, output in enumerate(outputs)}
        return self.finished_as(
            [declared(name, like.dtype, like.shape) for name, like in inputs.items()],
            [(source, declared(name, like.dtype, like.shape)) for name, (source, like) in names.items()],
        )

    def finished_as(self, inputs: list[ValueInfoProto], outputs: list[tuple[str, ValueInfoProto]]) -> GraphProto:
        """The innermost scope, without what its `outputs` do not need."""
        scope = self._scopes[-1]
        nodes = [helper.make_node("Identity", [source], [output.name]) for source, output in outputs]
        needed = {source for source, _ in outputs}
        for node in reversed(scope.nodes.values()):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(_read_by(node))
        nodes.reverse()
        if len(self._scopes) == 1:
            constants = [stored for name, stored in self._constants.items() if name in needed]
        else:
            nodes, constants = self._with_own_copies(nodes)
        return helper.make_graph(nodes, scope.name, inputs, [output for _, output in outputs], constants)

    def _with_own_copies(self, nodes: list[NodeProto]) -> tuple[list[NodeProto], list[TensorProto]]:
        """Of the small constants that they read, and of outer casts, about which onnxruntime would print warnings."""
        *outer, scope = self._scopes
        casts = {name: node for each in outer for name, node in each.nodes.items() if node.op_type == "Cast"}
        copies, constants = list[NodeProto](), list[TensorProto]()

        @cache
        def own(name: str) -> str:
            copy = _hash(f"{scope.name} {name}".encode())
            if name in casts:
                copies.append(
                    helper.make_node("Cast", [own(casts[name].input[0])], [copy], to=casts[name].attribute[0].i)
                )
            elif name in self._constants and len((stored := self._constants[name]).raw_data) <= _MOST_LOCAL_BYTES:
                constants.append(numpy_helper.from_array(numpy_helper.to_array(stored), copy))
            else:
                return name
            return copy

        for node in nodes:
            node.input[:] = list(map(own, node.input))
        return [*copies, *nodes], constants


def _hash(content: bytes) -> str:
    return "v" + hashlib.sha256(content).hexdigest()[:14]


def _read_by(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        if attribute.type == AttributeProto.GRAPH:
            for inner in attribute.g.node:
                yield from _read_by(inner)
