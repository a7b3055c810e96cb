"""What a cell settles on validation rows: the best of its tuning candidates, and the alpha of a target cost."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from afaray.methods.fitting import Fitted, stored_classifier
from afaray.methods.stages import Blobs
from afaray.metrics import LOWER_IS_BETTER, SMALLEST_PROBABILITY
from afaray.problem import Budget, Problem, Rows, Trajectories
from afaray.problem.stakes import Stakes
from afaray.shards import Shards
from afaray.sweep.cells import Candidate, Cell, MethodChoice
from afaray.sweep.scoring import Verdict, final_verdict
from afaray.sweep.staging import default_alphas
from afaray.sweep.targets import nearest_alpha, search_alpha
from afaray.sweep.views import MaskedSplit


@dataclass(frozen=True, eq=False)
class Chosen:
    method: MethodChoice
    fitted: Fitted
    budget: Budget
    play: Callable[[Rows], Trajectories]
    on_validation: Trajectories


def choose(
    cell: Cell, problem: Problem, blobs: Blobs, masked: MaskedSplit, shards: Shards
) -> tuple[Chosen, list[dict[str, Any]] | None]:
    """What the cell is scored with, and if it is tuned every candidate's score. Of equals the first wins."""
    settled = (_settle(cell, candidate, problem, blobs, masked, shards) for candidate in cell.candidates)
    if cell.referee is None:
        return next(settled), None
    referee, validation = stored_classifier(problem, blobs[cell.referee.id]), masked.split.validation
    sign = -1 if cell.budget.soft or problem.metric in LOWER_IS_BETTER else 1
    best, best_merit, scores = None, -math.inf, []
    for each in settled:
        own = each.fitted.classifier(each.budget)
        view = final_verdict(referee if own is None else own, problem, validation, each.on_validation)
        score = _tuning_score(view, problem, validation, cell.budget.alpha)
        scores.append({"params": each.method.params, "score": None if math.isnan(score) else score})
        if best is None or sign * score > best_merit:
            best, best_merit = each, max(-math.inf, sign * score)
    assert best is not None
    return best, scores


def _tuning_score(view: Verdict, problem: Problem, validation: Rows, alpha: float | None) -> float:
    """The headline metric where all candidates spend alike. Under an alpha, what a policy is asked to minimise."""
    if alpha is None:
        return float(view.scores[problem.metric][0])
    logs = torch.as_tensor(view.probabilities[:, 0]).clamp(min=SMALLEST_PROBABILITY).log()
    return float(Stakes(problem).loss(logs, validation.labels).mean()) + alpha * float(view.scores["mean_cost"][0])


def _fitted_of(candidate: Candidate, problem: Problem, seed: int, blobs: Blobs, alpha: float | None) -> Fitted:
    """The candidate with the training that serves `alpha`."""
    training = candidate.trainings[alpha if alpha in candidate.trainings else None]
    pretrained = {name: blobs[stage.id] for name, stage in candidate.pretrained.items()}
    return Fitted(candidate.method(), problem, seed, pretrained, blobs[training.id] if training else None)


def _settle(
    cell: Cell, candidate: Candidate, problem: Problem, blobs: Blobs, masked: MaskedSplit, shards: Shards
) -> Chosen:
    @lru_cache(maxsize=1)  # a policy may hold all training rows
    def under(budget: Budget) -> tuple[Fitted, Callable[[Rows], Trajectories]]:
        fitted = _fitted_of(candidate, problem, cell.view.seed, blobs, budget.alpha)
        return fitted, lru_cache(maxsize=1)(fitted.player(budget, shards))

    def chosen(budget: Budget) -> Chosen:
        fitted, play = under(budget)
        return Chosen(candidate.method, fitted, budget, play, play(masked.split.validation))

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
