"""Scores and checks of played rows."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from torch import Tensor

from afaray import metrics
from afaray.data.profile import listed
from afaray.data.reading.dialect import Dialect
from afaray.data.validation import validated
from afaray.deploy.contents import Contents, Player
from afaray.deploy.later_table import LaterTable, Request, read_later
from afaray.deploy.names import Names
from afaray.errors import InputError
from afaray.problem import STOP, Classifier, Problem, Trajectories
from afaray.results.calibration import Calibration, calibration
from afaray.results.disparities import MOST_LEVELS, Disparity, Played, disparities
from afaray.results.floor import FloorCheck, floor_check
from afaray.results.new_cases import for_new_cases

# From a warning in a helper here to the user's own line.
_CALLER = 5


@dataclass(frozen=True, eq=False)
class Evaluation:
    scores: pd.DataFrame
    """For each score its `value`, and the 95 % interval from `low` to `high` of resampling units, or else rows."""
    calibration: Calibration
    disparities: list[Disparity]
    floor: FloorCheck | None


def scores_of(player: Player, labels: Tensor, probabilities: Tensor, played: Trajectories) -> dict[str, float]:
    """`mean_cost`, and the metrics that apply. `probabilities` is [rows, classes], at the end of the episodes."""
    problem, chances = player.fitted.problem, probabilities[:, None]
    predictions = player.predict(chances).numpy()
    found = metrics.scores(
        labels.numpy(), chances.numpy(), predictions, problem.positive, _error_costs(problem), bool(problem.rules.band)
    )
    scores = {name: float(values[0]) for name, values in found.items() if not math.isnan(values[0])}
    return {"mean_cost": float(played.total_costs[:, -1].mean())} | scores


def request_to_score(
    contents: Contents,
    table: Any,
    target: str | None,
    split_by: str | None,
    by: str | Iterable[str] | None,
    unavailable: Iterable[str],
    layout: dict[str, Any],
) -> Request:
    """`target` and `split_by` are by default the sweep's."""
    columns = [] if by is None else list(by) if pd.api.types.is_list_like(by) and not hasattr(by, "iloc") else [by]
    for key, name in [("target", target), ("split_by", split_by), *(("by", name) for name in columns)]:
        if not isinstance(name, str | None):
            raise InputError(f"{key} must name a column of the table, not be a {type(name).__name__}.")
    mask, reading = Names(contents.problem).mask(unavailable), contents.reading
    roles = target or reading.target, split_by or reading.split_by
    return Request(table, mask, validated(Dialect, layout), *roles, by=list(map(str, columns)))


def evaluate(contents: Contents, classifier: Classifier, request: Request) -> Evaluation:
    """`request` names a target."""
    player, problem, later = contents.player, contents.problem, read_later(contents, request)
    _check(contents, request, later)
    episodes, in_play = player.play(later.rows), later.back.argsort().numpy()
    probabilities = player.probabilities(classifier, later.rows, episodes)
    labels, predictions = later.rows.labels.numpy(), player.predict(probabilities).numpy()
    costs, units = episodes.total_costs[:, -1].numpy(), None if later.units is None else later.units[in_play]
    positive, refers = problem.positive, bool(problem.rules.band)
    estimates = for_new_cases(
        labels,
        predictions,
        problem.n_classes,
        probabilities=probabilities.numpy(),
        costs=costs,
        units=units,
        positive=positive,
        error_costs=_error_costs(problem),
        refers=refers,
    )
    calibrated = calibration(labels, probabilities.numpy(), problem.classes, positive, units)
    found = {name: estimates[name] for name in ("mean_cost", *metrics.SCORES) if name in estimates}
    found |= {name: each for name, each in calibrated.scores().items() if not math.isnan(each.value)}
    scores = pd.DataFrame(
        [(each.value, each.low, each.high) for each in found.values()], list(found), ["value", "low", "high"]
    ).assign(
        sweep=pd.Series(contents.scores, dtype=float),
        n_rows=len(labels),
        n_in_doubt=int((later.marks != "").sum()),
        n_units=len(labels) if units is None else len(np.unique(units)),
    )
    played = Played(labels, predictions, costs, _ordered(problem, episodes), problem.actions, positive, refers, units)
    subgroups = {column: (levels, codes[in_play]) for column, (levels, codes) in later.subgroups.items()}
    floor = problem.rules.by_name(problem.actions).get("require")
    return Evaluation(
        scores,
        calibrated,
        disparities(played, subgroups),
        floor_check(floor, labels, predictions, positive, units) if floor and positive is not None else None,
    )


def _check(contents: Contents, request: Request, later: LaterTable) -> None:
    if (unit := request.split_by) is not None and later.units is None:
        name_it = "Name the column of units with --split-by (in Python, split_by=)."
        if unit != contents.reading.split_by:
            raise InputError(f"the table lacks {unit!r}. {name_it}")
        too_narrow = f"so the intervals resample rows, and are too narrow if one {unit} has several"
        warnings.warn(f"the table lacks {unit!r}, {too_narrow}. {name_it}", stacklevel=_CALLER)
    if absent := [repr(name) for place, name in enumerate(contents.problem.classes) if place not in later.rows.labels]:
        warnings.warn(
            f"no row is of the class {listed(absent)}, so these scores say nothing of it.", stacklevel=_CALLER
        )
    for column, (_, codes) in later.subgroups.items():
        if (n_levels := len(np.unique(codes))) > MOST_LEVELS:
            shown = f"only the {MOST_LEVELS} commonest are shown"
            warnings.warn(f"column {column!r} has {n_levels:,} levels, and {shown}.", stacklevel=_CALLER)
        elif n_levels == 1:
            warnings.warn(f"column {column!r} has one level, so there is nothing to compare.", stacklevel=_CALLER)


def _ordered(problem: Problem, played: Trajectories) -> sparse.csr_array:
    actions = played.actions.numpy()
    row, step = np.nonzero(actions != STOP)
    return sparse.csr_array((np.ones(len(row)), (row, actions[row, step])), (len(actions), problem.n_actions))


def _error_costs(problem: Problem) -> np.ndarray | None:
    return None if problem.error_costs is None else problem.error_costs.numpy()
