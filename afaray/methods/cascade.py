"""The panel's tests one after another, until the row is sure enough (after Trapeznikov and Saligrama 2013)."""

from dataclasses import replace

from pydantic import Field

from afaray.methods.contexts import PlanContext, PolicyContext
from afaray.methods.panels.base import SearchingMethod
from afaray.methods.panels.ladder import InOrder, Ladder, WhileInDoubt
from afaray.methods.panels.stopping import harmless_rate, rate_of
from afaray.problem import Budget, Policy


class Cascade(SearchingMethod):
    """Every row gets the same tests in the same order, and stops once it is sure enough."""

    name = "cascade"
    family = "static"
    grids = {"default": {"contenders": (5, 12)}}

    class Settings(SearchingMethod.Settings):
        tolerance: float = Field(0.01, ge=0)
        """Under a hard budget alone, the share by which stopping early may raise the panel's expected loss."""

    settings: Settings

    def training_budget(self, context: PlanContext) -> Budget:
        return super().training_budget(replace(context, budget=replace(context.budget, alpha=0.0)))

    def policy(self, context: PolicyContext) -> Policy:
        problem, state, alpha = context.problem, context.state, context.budget.alpha
        ladder = Ladder(problem, state)
        n_rungs = ladder.rungs_within(problem.limit(context.budget))
        if alpha is not None:
            return WhileInDoubt(ladder, n_rungs, rate_of(alpha, problem.prices))
        rate = harmless_rate(state["doubts"][:, :n_rungs], state["costs"][:, :n_rungs], self.settings.tolerance)
        if rate is None:
            return InOrder(ladder.order[: ladder.lengths[n_rungs - 1]])
        return WhileInDoubt(ladder, n_rungs, rate)
