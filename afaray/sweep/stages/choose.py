"""What a cell settles on validation rows: the best of its tuning candidates, and the alpha of a target cost."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from afaray.methods.fitting import Fitted
from afaray.methods.judge import stored_judge
from afaray.methods.memo import Memo
from afaray.methods.stages import Blobs
from afaray.plugins.metrics import Played
from afaray.problem import Budget, Classifier, Problem, Rows, Trajectories
from afaray.results.schema import AREA
from afaray.shards import Shards
from afaray.sweep.plan.cells import Candidate, Cell, MethodChoice, default_alphas
from afaray.sweep.stages.budget_blind import BudgetBlind
from afaray.sweep.stages.scoring import area_of, at_end
from afaray.sweep.stages.views import MaskedSplit

TOLERANCE = 0.1
_CLOSE_ENOUGH = 0.01
_MOST_TRIES = 14
_STRIDE = 4.0


@dataclass(frozen=True, eq=False)
class Chosen:
    method: MethodChoice
    fitted: Fitted
    budget: Budget
    play: Callable[[Rows], Trajectories]
    on_validation: Trajectories
    stopping: Classifier | None
    """Under `stop_when`, what ends the episodes: the method's own classifier, or else the judge."""


def choose(
    cell: Cell, problem: Problem, blobs: Blobs, masked: MaskedSplit, shards: Shards, memo: Memo | None
) -> tuple[Chosen, list[dict[str, Any]] | None]:
    """What the cell is scored with, and if it is tuned every candidate's score. Of equals the first wins."""
    settled = (_settle(cell, candidate, problem, blobs, masked, shards, memo) for candidate in cell.candidates)
    if cell.referee is None:
        return next(settled), None
    referee, scoring = stored_judge(problem, blobs[cell.referee.id]), cell.scoring
    # The headline where all candidates spend alike. Under an alpha, what a policy is asked to minimise.
    objective = cell.objective or (None if cell.budget.soft else scoring.headline)
    sign, best, best_merit, scores = scoring.sign(objective) if objective else -1, None, -math.inf, []
    for each in settled:
        own, played = (
            each.fitted.classifier(each.budget),
            Played(masked.split.validation, each.on_validation, masked.relevant),
        )
        # A classifier that answers only at the end has no curve.
        unfit = objective == AREA and getattr(own, "final_only", False)
        score = _tuning_score(referee if own is None or unfit else own, problem, cell, objective, played)
        scores.append({"params": each.method.params, "score": None if math.isnan(score) else score})
        if best is None or sign * score > best_merit:
            best, best_merit = each, max(-math.inf, sign * score)
    assert best is not None
    return best, scores


def _tuning_score(classifier: Classifier, problem: Problem, cell: Cell, objective: str | None, played: Played) -> float:
    view = at_end(classifier, problem, cell.scoring, played)
    if objective == AREA:
        return area_of(classifier, view, problem, cell.budget, cell.scoring, played)
    if objective is not None:
        return float(view.scores[objective][0])
    logits, alpha = problem.task.logits(torch.as_tensor(view.probabilities[:, 0])), cell.budget.alpha or 0.0
    return float(problem.task.loss(logits, played.rows.labels).mean()) + alpha * float(view.scores["mean_cost"][0])


def _fitted_of(
    cell: Cell, candidate: Candidate, problem: Problem, blobs: Blobs, alpha: float | None, memo: Memo | None
) -> Fitted:
    """The candidate with the training that serves `alpha`."""
    training = candidate.trainings[alpha if alpha in candidate.trainings else None]
    pretrained = {name: blobs[stage.id] for name, stage in candidate.pretrained.items()}
    parts = candidate.method(), problem, cell.view.seed, pretrained, blobs[training.id] if training else None
    return BudgetBlind(*parts, memo, candidate.method.params) if cell.ignores_budget else Fitted(*parts)


def _settle(
    cell: Cell,
    candidate: Candidate,
    problem: Problem,
    blobs: Blobs,
    masked: MaskedSplit,
    shards: Shards,
    memo: Memo | None,
) -> Chosen:
    @lru_cache(maxsize=1)  # a policy may hold all training rows
    def under(budget: Budget) -> tuple[Fitted, Callable[[Rows], Trajectories], Classifier | None]:
        fitted = _fitted_of(cell, candidate, problem, blobs, budget.alpha, memo)
        fitted = fitted.settled(budget, masked.deciding(problem))
        stopping = None
        if problem.rules.stops_early:
            stopping = fitted.classifier(budget) or cell.judge_choice.predictor(problem, blobs[cell.judge.id])
            stopping = fitted.stopping(budget, stopping, masked.deciding(problem))
        return fitted, lru_cache(maxsize=1)(fitted.player(budget, shards, stopping)), stopping

    def chosen(budget: Budget) -> Chosen:
        fitted, play, stopping = under(budget)
        return Chosen(candidate.method, fitted, budget, play, play(masked.split.validation), stopping)

    def spend_at(alpha: float) -> float:
        return float(under(Budget(None, alpha))[1](masked.like_test).total_costs[:, -1].mean())

    if cell.target_cost is None:
        return chosen(cell.budget)
    if None in candidate.trainings:
        defaults = default_alphas(candidate.method(), problem)
        start = statistics.median_low([alpha for alpha in defaults if alpha] or [1 / problem.prices.mean])
        alpha = search_alpha(spend_at, cell.target_cost, start)
    else:
        alpha = nearest_alpha(spend_at, cell.target_cost, [alpha for alpha in candidate.trainings if alpha is not None])
    return chosen(Budget(None, alpha))


def target_met(spend: float, target: float) -> bool:
    return abs(spend - target) <= TOLERANCE * target * (1 + 1e-9)


def nearest_alpha(spend_at: Callable[[float], float], target: float, alphas: Sequence[float]) -> float:
    """The one of `alphas` whose spend is nearest; of two as near, the higher."""
    return min(alphas, key=lambda alpha: (abs(spend_at(alpha) - target), -alpha))


def search_alpha(spend_at: Callable[[float], float], target: float, start: float) -> float:
    """Stride away from `start` until the target is bracketed, then bisect the logarithm. Spend falls as alpha rises."""
    spends: dict[float, float] = {}
    low, high, alpha, stride = 0.0, math.inf, start, _STRIDE
    for _ in range(_MOST_TRIES):
        spends[alpha] = spend_at(alpha)
        if abs(spends[alpha] - target) <= _CLOSE_ENOUGH * target:
            break
        low, high = (alpha, high) if spends[alpha] > target else (low, alpha)
        if low and high < math.inf:
            alpha = math.sqrt(low * high)
        else:
            alpha = alpha * stride if low else alpha / stride
            stride *= 2
    return nearest_alpha(spends.__getitem__, target, list(spends))
