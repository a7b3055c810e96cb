"""Scores of played rows. `probabilities` is [rows, classes], at the end of the episodes."""

import math

import numpy as np
import pandas as pd
from torch import Tensor

from afaray import metrics
from afaray.deploy.contents import Player
from afaray.problem import Problem, Trajectories
from afaray.results.new_cases import for_new_cases


def scores_of(player: Player, labels: Tensor, probabilities: Tensor, played: Trajectories) -> dict[str, float]:
    """`mean_cost`, and the metrics that apply."""
    problem, chances = player.fitted.problem, probabilities[:, None]
    predictions = player.predict(chances).numpy()
    found = metrics.scores(
        labels.numpy(), chances.numpy(), predictions, problem.positive, _error_costs(problem), bool(problem.rules.band)
    )
    scores = {name: float(values[0]) for name, values in found.items() if not math.isnan(values[0])}
    return {"mean_cost": float(played.total_costs[:, -1].mean())} | scores


def with_intervals(
    player: Player, labels: Tensor, probabilities: Tensor, played: Trajectories, units: np.ndarray | None
) -> pd.DataFrame:
    """For each score its `value`, and the 95 % interval from `low` to `high` of resampling `units`, or else rows."""
    problem = player.fitted.problem
    estimates = for_new_cases(
        labels.numpy(),
        player.predict(probabilities).numpy(),
        problem.n_classes,
        probabilities=probabilities.numpy(),
        costs=played.total_costs[:, -1].numpy(),
        units=units,
        positive=problem.positive,
        error_costs=_error_costs(problem),
        refers=bool(problem.rules.band),
    )
    found = {name: estimates[name] for name in ("mean_cost", *metrics.SCORES) if name in estimates}
    return pd.DataFrame(
        [(each.value, each.low, each.high) for each in found.values()], list(found), ["value", "low", "high"]
    )


def _error_costs(problem: Problem) -> np.ndarray | None:
    return None if problem.error_costs is None else problem.error_costs.numpy()
