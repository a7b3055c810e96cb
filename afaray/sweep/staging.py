"""Works out the stages that a method's cells need."""

import math
from dataclasses import astuple
from functools import lru_cache

from afaray.methods.contexts import COMPLETION, PlanContext
from afaray.methods.contract import Method, Pretraining, Trainer, wanted_training
from afaray.problem import Budget, Problem
from afaray.problem.stakes import Stakes
from afaray.sweep.cells import ENGINE_VERSION, Candidate, MethodChoice, Stage, View, digest, hashed, plain_settings

_CUBE_ENTROPY = math.log(8)
_NO_BUDGET = Budget()


class Blueprint:
    """A trainer and all that it needs, from which its stage on any view is named at little cost."""

    def __init__(self, trainer: Trainer, origin: MethodChoice | type[Pretraining], route: tuple[str, ...] = ()) -> None:
        self._name, self._origin, self._route = trainer.name, origin, route
        self._needs = {need.name: Blueprint(need, origin, (*route, need.name)) for need in trainer.needs()}
        ours = type(trainer).__module__.partition(".")[0] == "afaray"
        plug_in = origin.plug_in if isinstance(origin, MethodChoice) and not ours else None
        # A subclass changes when its base does.
        versions = [kind.__dict__["version"] for kind in type(trainer).__mro__ if "version" in kind.__dict__]
        # What the trainer's numbers depend on besides its inputs.
        self.code = digest(
            ENGINE_VERSION, trainer.name, versions, plug_in and plug_in.digest, plain_settings(trainer.settings)
        )

    def needs(self, view: View, completion: Stage | None = None) -> dict[str, Stage]:
        return {name: need.pretraining(view, completion) for name, need in self._needs.items()}

    def pretraining(self, view: View, completion: Stage | None = None) -> Stage:
        return self.stage(view, _NO_BUDGET, self.needs(view, completion), completion)

    def stage(self, view: View, budget: Budget, needs: dict[str, Stage], completion: Stage | None) -> Stage:
        if completion:
            needs = needs | {COMPLETION: completion}
        inputs = " ".join(sorted(need.id for need in needs.values()))
        stage_id = hashed(f"{self.code} {_view_digest(view)} {budget.limit!r} {budget.alpha!r} {inputs}")
        return Stage(stage_id, self._name, view, budget, needs, self._origin, self._route)


@lru_cache(maxsize=1 << 16)
def _view_digest(view: View) -> str:
    return digest(astuple(view))


class MethodStages:
    """The stages of one method on one data set."""

    def __init__(self, choice: MethodChoice, method: Method, problem: Problem) -> None:
        self._choice, self._method, self._problem = choice, method, problem
        self._blueprint = Blueprint(method, choice)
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
