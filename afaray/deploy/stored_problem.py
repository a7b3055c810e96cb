"""A problem as a record, for what a person may want to read, and arrays, for the rest."""

import torch

from afaray.deploy.header import ImageRecord, ProblemRecord
from afaray.methods.state import State
from afaray.problem import Prices, Problem, Unmasker
from afaray.problem.image import Backbone, Image


def problem_parts(problem: Problem) -> tuple[ProblemRecord, State]:
    image, backbone = problem.image, problem.image.backbone if problem.image else None
    record = ProblemRecord(
        columns=problem.columns,
        categories=problem.categories,
        actions=problem.actions,
        classes=problem.classes,
        prices=problem.prices.full.tolist(),
        horizon=problem.horizon,
        capped=problem.cap is not None,
        class_entropy=problem.class_entropy,
        positive=problem.positive,
        metric=problem.metric,
        rules=problem.rules,
        target=problem.target,
        image=ImageRecord(shape=image.shape, patch=image.patch, backbone=backbone and backbone.name) if image else None,
    )
    arrays = {
        "error_costs": problem.error_costs,
        "class_shares": problem.class_shares,
        "action_of_column": problem.unmasker.action_of_column,
        "discounted": problem.prices.discounted,
        "discount_groups": problem.prices.discount_groups,
        "backbone": backbone and dict(backbone.weights),
    }
    return record, arrays


def problem_from(record: ProblemRecord, arrays: State) -> Problem:
    columns_of_action: list[list[int]] = [[] for _ in range(len(record.actions) + 1)]
    for column, action in enumerate(arrays["action_of_column"].tolist()):
        columns_of_action[action].append(column)
    image = record.image
    backbone = Backbone(image.backbone, arrays["backbone"]) if image and image.backbone else None
    full = torch.tensor(record.prices, dtype=torch.float64)
    return Problem(
        columns=record.columns,
        categories=record.categories,
        actions=record.actions,
        classes=record.classes,
        unmasker=Unmasker(columns_of_action[:-1], len(record.columns)),
        prices=Prices(full, arrays["discounted"], arrays["discount_groups"]),
        horizon=record.horizon,
        cap=record.horizon if record.capped else None,
        class_entropy=record.class_entropy,
        positive=record.positive,
        error_costs=arrays.get("error_costs"),
        class_shares=arrays.get("class_shares"),
        metric=record.metric,
        rules=record.rules,
        target=record.target,
        image=Image(image.shape, image.patch, backbone) if image else None,
    )
