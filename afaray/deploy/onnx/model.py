"""The ONNX model of a policy: a loop of its step over the rows, and the metadata."""

import json
from importlib.metadata import version
from typing import Any

import torch
from onnx import ModelProto, helper

from afaray.deploy.contents import Contents
from afaray.deploy.names import Names, target_facts
from afaray.deploy.onnx.graph import ML, declared
from afaray.deploy.onnx.step import Step
from afaray.deploy.onnx.substitutes import tracing
from afaray.deploy.onnx.tracer import Tracer

# Those of ONNX 1.16, the first with TreeEnsemble.
_OPSETS, _IR_VERSION = {"": 21, ML: 5}, 10


def model_of(contents: Contents) -> ModelProto:
    problem, tracer = contents.problem, Tracer()
    step, graph = Step(contents, tracer), tracer.graph
    inputs = {"values": torch.full((len(problem.columns),), torch.nan, dtype=torch.float64)}
    inputs |= {name: torch.zeros(problem.n_actions, dtype=torch.bool) for name in ("bought", "unavailable")}
    if problem.rules.has_rounds:
        inputs["round"] = torch.tensor(1)
    with tracing(tracer), graph.nested("each row"):
        row = {
            name: tracer.follow(like.clone(), graph.add("Gather", name, "row"))[None] for name, like in inputs.items()
        }
        answers, going = [answer[0] for answer in step(**row)], torch.tensor(True)
        outputs = [("going", going), *((tracer.name(answer), answer) for answer in answers)]
        body = graph.finished({"row": torch.tensor(0), "going": going}, outputs)
    n_rows = graph.add("Squeeze", graph.add("Shape", "values", end=1))
    stacked = graph.add_many("Loop", len(answers), n_rows, tracer.name(going), body=body)
    names = "action", "probabilities" if problem.target is None else "interval", "prediction"
    whole = graph.finished_as(
        [declared(name, like.dtype, ["rows", *like.shape]) for name, like in inputs.items()],
        [
            (source, declared(name, like.dtype, ["rows", *like.shape]))
            for source, name, like in zip(stacked, names, answers, strict=True)
        ],
    )
    model = helper.make_model(
        whole,
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="afaray",
        producer_version=version("afaray"),
    )
    helper.set_model_props(model, {"afaray": json.dumps(_metadata(contents), allow_nan=False)})
    return model


def _metadata(contents: Contents) -> dict[str, Any]:
    problem, player, table_format = contents.problem, contents.player, contents.reading.table_format
    names, prices, discounts = Names(problem), problem.prices, []
    if prices.discounted is not None and prices.discount_groups is not None:
        discounts = [
            {problem.actions[action]: float(prices.discounted[action]) for action in group.nonzero()[:, 0]}
            for group in prices.discount_groups
        ]
    return {
        "columns": problem.columns,
        "categories": {name: kinds for name, kinds in zip(problem.columns, problem.categories, strict=True) if kinds},
        "actions": names.columns_of,
        # In some languages an object forgets the order of its keys.
        "action_names": problem.actions,
        "known": names.known,
        "prices": dict(zip(problem.actions, prices.full.tolist(), strict=True)),
        "discounts": discounts,
        "currency": contents.currency,
        "target": target_facts(problem, table_format),
        "classes": problem.classes,
        "positive": problem.positive_class,
        "rules": problem.rules.by_name(problem.actions),
        "method": player.fitted.method.name,
        "budget": player.budget.limit,
        "alpha": player.budget.alpha,
        "units": {name: unit for name, unit in table_format.units.items() if name in problem.columns},
        "dates": [name for name in problem.columns if name in table_format.dates],
        "times": [name for name in problem.columns if name in table_format.times],
    }
