"""afaray's own method for real tables: it starts from the panel, and leaves it where held-out rows show a gain."""

import math
from collections.abc import Iterator
from functools import partial

from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.panels.adaptive import Adaptive
from afaray.methods.panels.base import SearchingMethod, gains_clearly, stops_short
from afaray.methods.panels.exploring import MOST_STEPS, Explorer, GuidedExplorer, LearntExplorer, columns_to_read
from afaray.methods.panels.ladder import InOrder, Ladder, WhileInDoubt, fit_ladder
from afaray.methods.panels.model import pool_of_all
from afaray.methods.panels.scouting import LINEAR, TREES, Scout
from afaray.methods.panels.search import Order, totals
from afaray.methods.panels.stopping import rate_of
from afaray.methods.state import State
from afaray.models.threads import one_thread
from afaray.problem import Classifier, Policy

_TRIAL_ACTIONS, _TRIAL_ROWS = 6, 768
_FEWEST_STEPS = 10
# The panel was not chosen for the guide, which therefore has to do better than this share of its loss on the panel.
_LEAST_PROMISE = 0.98
# The guide alone may trail the panel by this factor, and still lead once it has a classifier.
_HEAD_START = 1.15
# Trees on all columns have to come below this share of the loss of a linear model on them, and of the panel.
_INTERPLAY = 0.8


class Boosted(SearchingMethod):
    """Follows the panel or, where that clearly gains, chooses for each row. Its classifier pools several models.

    Where results are delayed it keeps to the panel's order, and plans after which tests to wait.
    """

    name = "boosted"
    family = "planning"
    grids = {"default": {"contenders": (5, 12), "steps": (400, 1600)}}

    class Settings(SearchingMethod.Settings):
        steps: int = Field(400, ge=1)
        """Training steps of each network in its classifier."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        with one_thread():
            scout = Scout(context)
            return self._with_stops(context, scout) if stops_short(context.budget) else self._to_the_end(context, scout)

    def _to_the_end(self, context: TrainingContext, scout: Scout) -> State:
        panel, lengths = self.rungs(context, scout)
        ladder = fit_ladder(context, scout.coding, panel, lengths, partial(pool_of_all, steps=self.settings.steps))
        if len(panel) <= MOST_STEPS:
            routes = [each.route(MOST_STEPS, self.settings.steps) for each in _explorers(context, scout, panel)]
            if route := _winner(routes, ladder, math.inf):
                return _adaptive(context, route)
        return {"ladder": ladder}

    def _with_stops(self, context: TrainingContext, scout: Scout) -> State:
        """The routes are compared at one cost, so that only the winner needs a model for every other."""
        # A ladder has many rungs, so each gets a shorter training.
        learn = partial(pool_of_all, steps=math.ceil(self.settings.steps / 2))
        order = self.search(context, scout).order(longest=_FEWEST_STEPS)
        start = order[:_TRIAL_ACTIONS]
        n_steps = _FEWEST_STEPS if start == order else MOST_STEPS
        if routes := [each.route(n_steps, self.settings.steps) for each in _explorers(context, scout, order)]:
            rival = fit_ladder(context, scout.coding, start, [len(start)], learn)
            # A panel of nothing is compared with the whole route.
            if route := _winner(routes, rival, float(rival["costs"].max()) * (1 + 1e-6) or math.inf):
                return _adaptive(context, route)
        return {"ladder": fit_ladder(context, scout.coding, *self.rungs(context, scout), learn)}

    def policy(self, context: PolicyContext) -> Policy:
        problem, limit, alpha = context.problem, context.problem.limit(context.budget), context.budget.alpha
        rate = None if alpha is None else rate_of(alpha, problem.prices)
        if "adaptive" in context.state:
            return Adaptive(problem, context.state["adaptive"], limit, rate, in_bulk=True)
        ladder = Ladder(problem, context.state["ladder"])
        n_rungs = ladder.rungs_within(limit)
        if rate is None:
            return InOrder(ladder.order[: ladder.lengths[n_rungs - 1]])
        return WhileInDoubt(ladder, n_rungs, rate)

    def classifier(self, context: PolicyContext) -> Classifier:
        if "adaptive" in context.state:
            return Adaptive(context.problem, context.state["adaptive"], math.inf, None)
        return Ladder(context.problem, context.state["ladder"])


def _explorers(context: TrainingContext, scout: Scout, order: Order) -> Iterator[Explorer]:
    """Those that cheap trials show to be worth their time."""
    if context.problem.rules.delayed or not scout.usable.any():  # they need each result before the next choice
        return
    if order and _promising(guided := GuidedExplorer(context, scout, order), order):
        yield guided
    if _has_interplay(scout, columns := columns_to_read(scout, order), order):
        yield LearntExplorer(context, columns, scout.coding)


def _has_interplay(scout: Scout, columns: Tensor, order: Order) -> bool:
    """Whether what a column says depends on others that the panel has no room for. The guide looks one step ahead."""
    actions = set(scout.problem.unmasker.action_of_column[columns].tolist()) - {scout.problem.n_actions}
    losses = scout.trial(sorted(actions)).by_learner
    return losses[TREES] < _INTERPLAY * min(losses[LINEAR], scout.trial(order[:_TRIAL_ACTIONS]).loss)


def _promising(explorer: GuidedExplorer, order: Order) -> bool:
    """A cheap trial: whether the guide predicts better from its own first choices than from the panel's."""
    context, start = explorer.context, order[:_TRIAL_ACTIONS]
    problem, rows = context.problem, context.validation.first(_TRIAL_ROWS)
    whole = start == order and not stops_short(context.budget)
    money = problem.limit(context.budget) if whole else float(totals(problem, start)[-1])
    bought = rows.given.clone()
    bought[:, list(start)] = True
    fixed = explorer.rough_losses(rows, problem.unmasker.columns(bought)[:, explorer.columns])
    free = explorer.rough_losses(rows, explorer.walks(rows, money, 2 * _TRIAL_ACTIONS)[0][:, -1])
    return (
        gains_clearly(_LEAST_PROMISE * fixed, free)
        and float(free.mean()) < _HEAD_START * explorer.scout.trial(start).loss
    )


def _winner(routes: list[State], ladder: State, cost: float) -> State | None:
    """The best route, as far as `cost` takes each validation row, if it predicts better than the ladder's top."""
    best, losses = None, ladder["losses"][:, -1]
    for route in routes:
        own = route["losses"].gather(1, (route["costs"] <= cost).sum(1, keepdim=True) - 1)[:, 0]
        if gains_clearly(losses[: len(own)], own[: len(losses)]):
            best, losses = route, own
    return best


def _adaptive(context: TrainingContext, route: State) -> State:
    context.notes.ranking = None
    context.notes.curves["validation_loss"] = list(enumerate(route["losses"].mean(0).tolist()))
    return {"adaptive": route}
