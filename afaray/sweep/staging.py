"""Works out the stages that a method's cells need."""

import math
from dataclasses import astuple
from typing import Any

from afaray.methods.contexts import PlanContext
from afaray.methods.contract import Method, SharedClassifier, Trainer
from afaray.problem import Budget, Problem
from afaray.sweep.cells import ENGINE_VERSION, MethodChoice, Stage, View, digest, plain_settings

_CUBE_ENTROPY = math.log(8)


def code_identity(trainer: Trainer, choice: MethodChoice | None) -> list[Any]:
    """What a trainer's numbers depend on besides its inputs. For a plug-in that includes its source."""
    ours = type(trainer).__module__.partition(".")[0] == "afaray"
    source = choice.plug_in.digest if choice and choice.plug_in and not ours else None
    # A subclass changes when its base does.
    versions = [kind.__dict__["version"] for kind in type(trainer).__mro__ if "version" in kind.__dict__]
    return [ENGINE_VERSION, trainer.name, versions, source, plain_settings(trainer.settings)]


def _stage(trainer: Trainer, choice: MethodChoice | None, route: tuple[str, ...], view: View, budget: Budget) -> Stage:
    needs = _needs(trainer, choice, route, view)
    inputs = [astuple(view), astuple(budget), {name: need.id for name, need in needs.items()}]
    return Stage(digest(code_identity(trainer, choice), inputs), trainer.name, view, budget, needs, choice, route)


def _needs(trainer: Trainer, choice: MethodChoice | None, route: tuple[str, ...], view: View) -> dict[str, Stage]:
    return {need.name: _stage(need, choice, (*route, need.name), view, Budget()) for need in trainer.needs()}


def judge_stage(data: str, seed: int) -> Stage:
    """The shared classifier on complete rows: one and the same stage."""
    return _stage(SharedClassifier(), None, (), View(data, seed), Budget())


class MethodStages:
    """The stages of one method on one view of the training rows."""

    def __init__(self, choice: MethodChoice, method: Method, problem: Problem, view: View) -> None:
        self._choice, self._method, self._problem, self._view = choice, method, problem, view
        self._trainings: dict[Budget, Stage] = {}
        self.pretrained = _needs(method, choice, (), view)

    def training(self, budget: Budget, train_budget: Budget) -> Stage | None:
        wanted = self._method.training_budget(PlanContext(self._problem, budget, train_budget))
        if wanted is None:
            return None
        wanted = Budget(*(None if part is None else float(part) for part in (wanted.limit, wanted.alpha)))
        if wanted not in self._trainings:
            self._trainings[wanted] = _stage(self._method, self._choice, (), self._view, wanted)
        return self._trainings[wanted]

    def trainings_for_target(self) -> dict[float | None, Stage | None]:
        """One training if it serves every alpha; otherwise one for each default alpha."""
        budgets = {alpha: Budget(None, alpha) for alpha in default_alphas(self._method, self._problem)}
        stages: dict[float | None, Stage | None] = {a: self.training(budget, budget) for a, budget in budgets.items()}
        per_alpha = any(stage and stage.budget.soft for stage in stages.values())
        return stages if per_alpha else {None: next(iter(stages.values()))}


def default_alphas(method: Method, problem: Problem) -> list[float]:
    share = float(f"{problem.class_entropy / _CUBE_ENTROPY:.3g}") if method.alphas_follow_entropy else 1.0
    return [float(f"{alpha * share / problem.prices.mean:.12g}") for alpha in method.alphas]
