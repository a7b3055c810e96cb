"""Torch's basic operators as ONNX nodes.

Each takes the tracer, the example's answer and the operator's own arguments, and returns the answer's name.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from afaray.deploy.onnx.graph import Untranslatable

if TYPE_CHECKING:
    from afaray.deploy.onnx.tracer import Tracer


def _number(dtype: torch.dtype) -> torch.dtype:
    """onnxruntime computes little on booleans and bytes."""
    return torch.int32 if dtype in (torch.bool, torch.uint8) else dtype


def _plain(operator: str, tracer: "Tracer", answer: Tensor, *operands: Any, **options: Any) -> str:
    if options:
        raise Untranslatable(f"uses {operator} with {', '.join(options)}")
    kind = _number(answer.dtype)
    return tracer.cast(tracer.graph.add(operator, *(tracer.name(each, kind) for each in operands)), kind, answer.dtype)


def _logical(operator: str, tracer: "Tracer", answer: Tensor, *operands: Any) -> str:
    if answer.dtype != torch.bool:
        raise Untranslatable("computes on bits")
    return tracer.graph.add(operator, *(tracer.name(each, torch.bool) for each in operands))


def _compared(operator: str, tracer: "Tracer", _: Tensor, *operands: Any) -> str:
    kind = _number(torch.result_type(operands[0], operands[-1]))
    return tracer.graph.add(operator, *(tracer.name(each, kind) for each in operands))


def _where(tracer: "Tracer", answer: Tensor, condition: Tensor, *either: Tensor) -> str:
    kind = _number(answer.dtype)
    chosen = tracer.graph.add("Where", tracer.name(condition), *(tracer.name(each, kind) for each in either))
    return tracer.cast(chosen, kind, answer.dtype)


def _reduced(
    operator: str, tracer: "Tracer", answer: Tensor, values: Tensor, dim: Any = None, keepdim: bool = False, **_: Any
) -> str:
    kind, axes = _number(answer.dtype), tracer.graph.constant([dim] if isinstance(dim, int) else list(dim or []))
    return tracer.cast(
        tracer.graph.add(operator, tracer.name(values, kind), axes, keepdims=keepdim), kind, answer.dtype
    )


def _argmax(tracer: "Tracer", _: Tensor, values: Tensor, dim: int, keepdim: bool = False) -> str:
    return tracer.graph.add("ArgMax", tracer.name(values, _number(values.dtype)), axis=dim, keepdims=keepdim)


def _softmax(operator: str, tracer: "Tracer", _: Tensor, values: Tensor, dim: int, _half: bool) -> str:
    return tracer.graph.add(operator, tracer.name(values), axis=dim)


def _cumsum(tracer: "Tracer", answer: Tensor, values: Tensor, dim: int) -> str:
    return tracer.graph.add("CumSum", tracer.name(values, answer.dtype), tracer.graph.constant(dim))


def _sort(tracer: "Tracer", _: Any, values: Tensor, dim: int = -1, descending: bool = False, **_stable: Any) -> Any:
    """TopK is stable."""
    kind, count = _number(values.dtype), tracer.graph.constant([values.shape[dim]])
    ordered, places = tracer.graph.add_many("TopK", 2, tracer.name(values, kind), count, axis=dim, largest=descending)
    return tracer.cast(ordered, kind, values.dtype), places


def _cat(tracer: "Tracer", answer: Tensor, parts: Sequence[Tensor], dim: int = 0) -> str:
    return tracer.graph.add("Concat", *(tracer.name(part, answer.dtype) for part in parts if part.numel()), axis=dim)


def _reshaped(tracer: "Tracer", answer: Tensor, values: Tensor, *_: Any, **_options: Any) -> str:
    """For whatever keeps the cells and their order."""
    name = tracer.name(values, answer.dtype)
    return name if answer.shape == values.shape else tracer.shaped(name, answer.shape)


def _moved(operator: str, tracer: "Tracer", answer: Tensor, values: Tensor, *how: Any) -> str:
    """For whatever moves cells in a fixed way: doing the same to their numbers shows where each comes from."""
    numbers = torch.arange(values.numel(), dtype=torch.int32)
    places = getattr(torch.ops.aten, operator)(numbers.view(values.shape), *how)
    if torch.equal(places.flatten(), numbers):
        return _reshaped(tracer, answer, values)
    return tracer.graph.add("Gather", tracer.shaped(tracer.name(values), [-1]), tracer.name(places))


def _index_select(tracer: "Tracer", answer: Tensor, values: Tensor, dim: int, places: Tensor) -> str:
    if not tracer.follows(places) and places.flatten().tolist() == list(range(values.shape[dim])):
        return _reshaped(tracer, answer, values)
    return tracer.graph.add("Gather", tracer.name(values), tracer.name(places), axis=dim)


def _slice(tracer: "Tracer", answer: Tensor, values: Tensor, dim: int = 0, *ends: int | None) -> str:
    places = torch.arange(values.shape[dim])[slice(*ends, *[None] * (3 - len(ends)))]
    return _index_select(tracer, answer, values, dim, places)


def _select(tracer: "Tracer", answer: Tensor, values: Tensor, dim: int, place: int) -> str:
    return _index_select(tracer, answer, values, dim, torch.tensor(place))


def _index(tracer: "Tracer", answer: Tensor, values: Tensor, indices: Sequence[Tensor | None]) -> str:
    """By one tensor, or by several for the first axes. Those become one index into their cells."""
    given = [index for index in indices if index is not None]
    is_mask = given[0].dtype == torch.bool
    if (is_mask and (tracer.follows(given) or given[0].ndim > 1)) or 1 < len(given) < len(indices):
        raise Untranslatable("picks cells by a mask or across axes")
    if len(given) == 1:
        places = given[0].nonzero()[:, 0] if is_mask else given[0]
        return _index_select(tracer, answer, values, len(indices) - 1, places)
    sizes = values.shape[: len(given)]
    with tracer:
        cells = values.flatten(0, len(given) - 1)
        flat = sum(index % sizes[axis] * math.prod(sizes[axis + 1 :]) for axis, index in enumerate(given))
    return tracer.graph.add("Gather", tracer.name(cells), tracer.name(flat))


def _gather(tracer: "Tracer", _: Tensor, values: Tensor, dim: int, places: Tensor) -> str:
    return tracer.graph.add("GatherElements", tracer.name(values), tracer.name(places), axis=dim)


def _scattered(
    reduction: str, tracer: "Tracer", _: Tensor, values: Tensor, dim: int, places: Tensor, source: Tensor
) -> str:
    with tracer:
        spread = places.expand(source.movedim(dim, -1).shape).movedim(-1, dim)
    return tracer.graph.add(
        "ScatterElements", *map(tracer.name, (values, spread, source)), axis=dim, reduction=reduction
    )


def _each(translate: Callable[..., Any], **operators: str) -> dict[str, Callable[..., Any]]:
    return {name: partial(translate, operator) for name, operator in operators.items()}


OPERATORS: dict[str, Callable[..., Any]] = {
    **_each(_plain, add="Add", sub="Sub", mul="Mul", div="Div", maximum="Max", minimum="Min", neg="Neg", abs="Abs"),
    **_each(_plain, exp="Exp", log="Log", sqrt="Sqrt", floor="Floor", relu="Relu", sigmoid="Sigmoid", tanh="Tanh"),
    **_each(_plain, mm="MatMul", bmm="MatMul", mv="MatMul"),
    **_each(_logical, bitwise_and="And", bitwise_or="Or", bitwise_not="Not"),
    **_each(_compared, eq="Equal", lt="Less", le="LessOrEqual", gt="Greater", ge="GreaterOrEqual", isnan="IsNaN"),
    **_each(_reduced, sum="ReduceSum", mean="ReduceMean", amax="ReduceMax", any="ReduceMax", all="ReduceMin"),
    **_each(_softmax, _softmax="Softmax", _log_softmax="LogSoftmax"),
    **_each(_scattered, index_add="add", index_copy="none"),
    **{name: partial(_moved, name) for name in ("t", "transpose", "permute", "expand", "repeat", "diagonal")},
    **dict.fromkeys(
        ("view", "_unsafe_view", "unsqueeze", "squeeze", "clone", "alias", "detach", "_to_copy"), _reshaped
    ),
    "where": _where,
    "argmax": _argmax,
    "cumsum": _cumsum,
    "sort": _sort,
    "cat": _cat,
    "slice": _slice,
    "select": _select,
    "index_select": _index_select,
    "index": _index,
    "gather": _gather,
}
