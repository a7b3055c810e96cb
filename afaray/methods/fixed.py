"""Today's practice: the same named tests for every row."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from afaray.errors import unknown
from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method
from afaray.methods.panels.base import LadderMethod
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.ladder import InOrder, fit_ladder, rung_lengths
from afaray.methods.panels.model import best_of_trees_and_linear
from afaray.methods.panels.search import Order, affordable, totals
from afaray.methods.state import State
from afaray.models.threads import one_thread
from afaray.problem import Budget, Policy, Problem


def _as_names(given: Any) -> Any:
    """One name stands for a list of one, and YAML reads the column 2019 as a number."""
    if given is None:
        return None
    names = given if isinstance(given, list | tuple) else [given]
    return [str(name) if type(name) in (int, float) else name for name in names]


class Fixed(LadderMethod):
    """Buys the listed tests in their order, whatever the alpha, and leaves out those that the budget cannot pay."""

    name = "fixed"
    family = "baseline"
    grids = {"default": {"model": ("auto", "trees", "linear")}}

    class Settings(Method.Settings):
        tests: Annotated[Annotated[Sequence[str], Field(min_length=1)] | None, BeforeValidator(_as_names)] = None
        """Names of actions, or of their columns. By default every action, in the table's order."""
        model: Literal["auto", "trees", "linear"] = "auto"
        """Boosted trees, logistic regression, or whichever is better on the validation rows."""

    settings: Settings

    def refusal(self, problem: Problem) -> str | None:
        names = _actions_by_name(problem)
        for test in self.settings.tests or ():
            if test not in names:
                return unknown("test", test, list(names))
        return super().refusal(problem)

    def training_budget(self, context: PlanContext) -> Budget:
        """Budgets that pay for the same tests share a training."""
        problem = context.problem
        return Budget(float(totals(problem, self._tests(problem, context.budget))[-1]))

    def train(self, context: TrainingContext) -> State:
        order, coding = self._tests(context.problem, context.budget), Coding.of(context.problem, context.train.values)
        learn = partial(best_of_trees_and_linear, kind=self.settings.model)
        with one_thread():
            lengths = rung_lengths(len(order)) if context.problem.rules.stops_early else sorted({0, len(order)})
            return fit_ladder(context, coding, order, lengths, learn)

    def policy(self, context: PolicyContext) -> Policy:
        return InOrder(context.state["order"])

    def _tests(self, problem: Problem, budget: Budget) -> Order:
        names = _actions_by_name(problem)
        actions = [names[test] for test in self.settings.tests or problem.actions]
        return affordable(problem, [action for action in actions if action < problem.n_actions], problem.limit(budget))


def _actions_by_name(problem: Problem) -> dict[str, int]:
    """A known column, which needs no buying, has the number of actions."""
    of_columns = dict(zip(problem.columns, problem.unmasker.action_of_column.tolist(), strict=True))
    return of_columns | {name: action for action, name in enumerate(problem.actions)}
