"""What the methods with a panel have in common."""

import math
from collections.abc import Sequence

from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining
from afaray.methods.panels.ladder import Ladder, fit_ladder, rung_lengths
from afaray.methods.panels.model import best_of_trees_and_linear
from afaray.methods.panels.scouting import Scout
from afaray.methods.panels.search import Order, Search
from afaray.methods.state import State
from afaray.models.threads import one_thread
from afaray.problem import Budget, Classifier
from afaray.problem.task import BOTH_TASKS

_MUCH_LONGER = 1.25


class LadderMethod(Method):
    """Its state is a ladder, which is also its classifier."""

    tasks = BOTH_TASKS
    thrifty = True
    plans_rounds = True

    def needs(self) -> Sequence[Pretraining]:
        return ()

    def classifier(self, context: PolicyContext) -> Classifier:
        return Ladder(context.problem, context.state)


class SearchingMethod(LadderMethod):
    """Finds its panel by cross-validation. Under one seed and budget all such methods find the same."""

    class Settings(Method.Settings):
        contenders: int = Field(5, ge=1)
        """How many actions are cross-validated for each place in the panel."""

    settings: Settings

    def training_budget(self, context: PlanContext) -> Budget:
        """One training serves all alphas. Beside a limit, an alpha of 0 stands for the need to stop part of the way."""
        limit, budget = context.train_budget.limit, context.budget
        if limit is None:
            return Budget()
        short = budget.soft or context.problem.limit(budget) < limit or context.problem.rules.stops_early
        return Budget(min(limit, context.problem.prices.total), 0.0 if short else None)

    def search(self, context: TrainingContext, scout: Scout) -> Search:
        return Search(scout, context.problem.limit(context.budget), self.settings.contenders)

    def rungs(self, context: TrainingContext, scout: Scout) -> tuple[Order, list[int]]:
        """The order of purchase, and the lengths of it that need a model."""
        search = self.search(context, scout)
        if context.budget.limit is None:
            return (order := search.order()), rung_lengths(len(order))
        panel = search.panel()
        # The search flatters what it chose, and misses gains that are spread thinly over many columns.
        if len(longer := search.filled_up(panel)) > _MUCH_LONGER * len(panel) + 1:
            ladder = fit_ladder(context, scout.coding, longer, [len(panel), len(longer)], best_of_trees_and_linear)
            panel = longer if gains_clearly(*ladder["losses"].T) else panel
        if context.budget.soft:
            return search.reordered(panel), rung_lengths(len(panel))
        return panel, sorted({0, len(panel)})

    def train(self, context: TrainingContext) -> State:
        with one_thread():
            scout = Scout(context)
            return fit_ladder(context, scout.coding, *self.rungs(context, scout), best_of_trees_and_linear)


def stops_short(training_budget: Budget) -> bool:
    return training_budget.soft or training_budget.limit is None


def gains_clearly(before: Tensor, after: Tensor, *, errors: float = 1.0) -> bool:
    """Whether the rows' losses fall by more than so many standard errors."""
    gains = before - after
    return bool(gains.mean() > errors * gains.std(correction=0) / math.sqrt(len(gains)))
