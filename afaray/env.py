"""Builds the Gymnasium environment of a data set."""

from collections.abc import Mapping
from typing import Any, Literal

from afaray.errors import InputError, unknown
from afaray.methods.fitting import TrainingData, train_stage
from afaray.methods.state import pack
from afaray.models.encoding import Encoder
from afaray.plugins import borrowing_modules
from afaray.problem import Budget
from afaray.rl.gymnasium_env import AcquisitionEnv
from afaray.shards import Shards
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.stages.views import masked_split

_PARTS = ("train", "validation", "test")


def make_env(
    dataset: str | Mapping[str, Any],
    *,
    budget: float | str | None = None,
    alpha: float | None = None,
    seed: int = 0,
    judge: Any = "auto",
    rows: Literal["train", "validation", "test"] = "train",
) -> AcquisitionEnv:
    """A Gymnasium environment on `dataset`, written as in a spec, under a hard budget, a soft one or both.

    `seed` gives the split and the `judge`, written as in a spec, of a sweep's cells with that seed. It is trained here.
    """
    if rows not in _PARTS:
        raise InputError(unknown("rows", rows, _PARTS))
    method = {"name": "random", "budgets": [{"budget": budget, "alpha": alpha}], "alphas": [], "target_costs": []}
    plan = make_plan({"datasets": [dataset], "methods": [method], "seeds": [seed], "judge": judge})
    if len(plan.datasets) > 1:
        raise InputError("An environment has one data set. Leave out 'vary'.")
    cell, data = plan.cells[0], plan.datasets[0].dataset
    if data.problem.needs_backbone:
        raise InputError("An environment shows every pixel as a number, which photographs are too large for.")
    if data.problem.rules.delayed or data.problem.rules.floor:
        raise InputError(
            "An environment has no rounds and sets no threshold. Leave out 'max_rounds', 'delayed' and 'require'."
        )
    split = masked_split(data, cell.view).split
    training_data = TrainingData(data.problem, split.train, split.validation, seed)
    with borrowing_modules():
        state, _ = train_stage(plan.judge(), training_data, Budget(), {}, Shards())
        predictor = plan.judge.predictor(data.problem, pack(state))
    encoder = Encoder(data.problem).fit(split.train.values, split.train.labels)
    return AcquisitionEnv(data.problem, getattr(split, rows), cell.budget, encoder, predictor)
