"""Works out the stages that a method's cells need."""

import math
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Any

from afaray.methods.contexts import COMPLETION, PlanContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier, Trainer
from afaray.problem import Budget, Problem
from afaray.problem.stakes import Stakes
from afaray.sweep.cells import ENGINE_VERSION, Candidate, MethodChoice, Stage, View, digest, plain_settings

_CUBE_ENTROPY = math.log(8)


def code_identity(trainer: Trainer, choice: MethodChoice | None) -> list[Any]:
    """What a trainer's numbers depend on besides its inputs. For a plug-in that includes its source."""
    ours = type(trainer).__module__.partition(".")[0] == "afaray"
    source = choice.plug_in.digest if choice and choice.plug_in and not ours else None
    # A subclass changes when its base does.
    versions = [kind.__dict__["version"] for kind in type(trainer).__mro__ if "version" in kind.__dict__]
    return [ENGINE_VERSION, trainer.name, versions, source, plain_settings(trainer.settings)]


@dataclass(frozen=True, eq=False)
class _Lineage:
    """What the stages of one method on one view have in common."""

    origin: MethodChoice | type[Pretraining]
    view: View
    completion: Stage | None = None

    def stage(self, trainer: Trainer, route: tuple[str, ...], budget: Budget) -> Stage:
        needs = self.needs(trainer, route) | ({COMPLETION: self.completion} if self.completion else {})
        inputs = [_view_identity(self.view), astuple(budget), {name: need.id for name, need in needs.items()}]
        code = code_identity(trainer, self.origin if isinstance(self.origin, MethodChoice) else None)
        return Stage(digest(code, inputs), trainer.name, self.view, budget, needs, self.origin, route)

    def needs(self, trainer: Trainer, route: tuple[str, ...]) -> dict[str, Stage]:
        return {need.name: self.stage(need, (*route, need.name), Budget()) for need in trainer.needs()}


_view_identity = lru_cache(maxsize=1024)(astuple)


def classifier_stage(view: View) -> Stage:
    """The shared classifier. On complete rows it is the judge: one and the same stage."""
    return _Lineage(SharedClassifier, view).stage(SharedClassifier(), (), Budget())


def completion_stage(view: View) -> Stage:
    from afaray.methods.completion import Completion

    return _Lineage(Completion, view).stage(Completion(), (), Budget())


class MethodStages:
    """The stages of one method on one view of the training rows."""

    def __init__(
        self, choice: MethodChoice, method: Method, problem: Problem, view: View, completion: Stage | None
    ) -> None:
        self._choice, self._method, self._problem = choice, method, problem
        self._lineage = _Lineage(choice, view, completion)
        self._trainings: dict[Budget, Stage] = {}
        self._pretrained = self._lineage.needs(method, ())

    def candidate(self, budget: Budget, train_budget: Budget) -> Candidate:
        return Candidate(self._choice, self._pretrained, {None: self._training(budget, train_budget)})

    def candidate_for_target(self) -> Candidate:
        """With one training if it serves every alpha; otherwise with one for each default alpha."""
        budgets = {alpha: Budget(None, alpha) for alpha in default_alphas(self._method, self._problem)}
        stages: dict[float | None, Stage | None] = {a: self._training(each, each) for a, each in budgets.items()}
        per_alpha = any(stage and stage.budget.soft for stage in stages.values())
        return Candidate(self._choice, self._pretrained, stages if per_alpha else {None: next(iter(stages.values()))})

    def _training(self, budget: Budget, train_budget: Budget) -> Stage | None:
        wanted = self._method.training_budget(PlanContext(self._problem, budget, train_budget))
        if wanted is None:
            return None
        wanted = Budget(*(None if part is None else float(part) for part in (wanted.limit, wanted.alpha)))
        if wanted not in self._trainings:
            self._trainings[wanted] = self._lineage.stage(self._method, (), wanted)
        return self._trainings[wanted]


def default_alphas(method: Method, problem: Problem) -> list[float]:
    entropy = problem.class_entropy if problem.error_costs is None else Stakes(problem).first_entropy
    share = float(f"{entropy / _CUBE_ENTROPY:.3g}") if method.alphas_follow_entropy else 1.0
    return [float(f"{alpha * share / problem.prices.mean:.12g}") for alpha in method.alphas]
