"""A problem as JSON, for what a person may want to read, and arrays, for the rest."""

from typing import Any

import torch
from torch import Tensor

from afaray.methods.contexts import State
from afaray.problem import Prices, Problem, Unmasker
from afaray.problem.image import Backbone, Image


def problem_parts(problem: Problem) -> tuple[dict[str, Any], State]:
    image, backbone = problem.image, problem.image and problem.image.backbone
    plain = {name: value for name, value in vars(problem).items() if name not in ("unmasker", "prices", "image")}
    header = {name: value for name, value in plain.items() if not isinstance(value, Tensor)} | {
        "prices": problem.prices.full.tolist(),
        "image": image and {"shape": image.shape, "patch": image.patch, "backbone": backbone and backbone.name},
    }
    arrays = {name: value for name, value in plain.items() if isinstance(value, Tensor)} | {
        "action_of_column": problem.unmasker.action_of_column,
        "discounted": problem.prices.discounted,
        "discount_groups": problem.prices.discount_groups,
        "backbone": backbone and dict(backbone.weights),
    }
    return header, arrays


def problem_from(header: dict[str, Any], arrays: State) -> Problem:
    parts = {name: _with_tuples(value) for name, value in header.items()} | arrays
    columns_of_action: list[list[int]] = [[] for _ in range(len(parts["actions"]) + 1)]
    for column, action in enumerate(parts.pop("action_of_column").tolist()):
        columns_of_action[action].append(column)
    parts["unmasker"] = Unmasker(columns_of_action[:-1], len(parts["columns"]))
    full = torch.tensor(parts["prices"], dtype=torch.float64)
    parts["prices"] = Prices(full, parts.pop("discounted"), parts.pop("discount_groups"))
    weights = parts.pop("backbone")
    if image := parts["image"]:
        parts["image"] = Image(tuple(image["shape"]), image["patch"], weights and Backbone(image["backbone"], weights))
    return Problem(**{"cap": parts["horizon"]} | parts)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
