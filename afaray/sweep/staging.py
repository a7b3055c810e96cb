"""Works out the stages that a method's cells need."""

import math

from afaray.methods.contexts import PlanContext
from afaray.methods.contract import Method, wanted_training
from afaray.methods.stages import Blueprint, Stage, View
from afaray.problem import Budget, Problem
from afaray.problem.stakes import Stakes
from afaray.sweep.cells import Candidate, MethodChoice

_CUBE_ENTROPY = math.log(8)


class MethodStages:
    """The stages of one method on one data set."""

    def __init__(self, choice: MethodChoice, method: Method, problem: Problem) -> None:
        self._choice, self._method, self._problem = choice, method, problem
        self._blueprint = Blueprint(method, choice, choice.plug_in.digest if choice.plug_in else None)
        self.code = self._blueprint.code

    def trainings(self, budget: Budget, train_budget: Budget) -> dict[float | None, Budget | None]:
        """What `Candidate.trainings` are trained under."""
        wanted = wanted_training(self._method, PlanContext(self._problem, budget, train_budget))
        if wanted is None:
            return {None: None}
        return {None: Budget(*(None if part is None else float(part) for part in (wanted.limit, wanted.alpha)))}

    def trainings_for_target(self) -> dict[float | None, Budget | None]:
        """One training if it serves every alpha; otherwise one for each default alpha."""
        wanted: dict[float | None, Budget | None] = {
            alpha: self.trainings(Budget(None, alpha), Budget(None, alpha))[None]
            for alpha in default_alphas(self._method, self._problem)
        }
        per_alpha = any(budget and budget.soft for budget in wanted.values())
        return wanted if per_alpha else {None: next(iter(wanted.values()))}

    def candidates(
        self, view: View, completion: Stage | None, all_trainings: list[dict[float | None, Budget | None]]
    ) -> list[Candidate]:
        """The method on `view`, once with each of `all_trainings`."""
        pretrained = self._blueprint.needs(view, completion)
        stages: dict[Budget | None, Stage | None] = {None: None}
        for trainings in all_trainings:
            for budget in trainings.values():
                if budget and budget not in stages:
                    stages[budget] = self._blueprint.stage(view, budget, pretrained, completion)
        return [
            Candidate(self._choice, pretrained, {alpha: stages[budget] for alpha, budget in trainings.items()})
            for trainings in all_trainings
        ]


def default_alphas(method: Method, problem: Problem) -> list[float]:
    entropy = problem.class_entropy if problem.error_costs is None else Stakes(problem).first_entropy
    share = float(f"{entropy / _CUBE_ENTROPY:.3g}") if method.alphas_follow_entropy else 1.0
    return [float(f"{alpha * share / problem.prices.mean:.12g}") for alpha in method.alphas]
