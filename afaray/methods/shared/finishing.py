"""Spends the end of a large budget in a fixed order, where validation rows show that nothing is left to plan for."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.shared.fixed_order import Ranked, measure_lengths
from afaray.methods.state import State
from afaray.models.classifier import random_subsets
from afaray.models.one_more import OneMore
from afaray.problem import STOP, Budget, Observation, Policy
from afaray.problem.budget import within

_FEWEST_ROWS, _MOST_ROWS, _CELLS_TO_RANK = 128, 2048, 1 << 20
_VALIDATION_ROWS = 1024
# As a share of the loss of one who knows nothing.
_AS_GOOD = 0.01


@torch.no_grad()
def note_finish(context: TrainingContext) -> State:
    """An order of the actions, and the spend from which it predicts as well as buying everything."""
    problem = context.problem
    if within(problem.prices.total, problem.horizon):
        return {}
    order = (_mean_gains(context) / problem.prices.in_means(problem.prices.full)).argsort(descending=True, stable=True)
    context = replace(context, validation=context.validation.first(_VALIDATION_ROWS))
    measured = measure_lengths(context, Ranked(order), Budget(problem.prices.total))
    worse = measured["losses"] > measured["losses"][-1] + _AS_GOOD * problem.task.first_uncertainty
    return {"order": order, "enough": float(measured["most_spent"][worse.roll(1)].max()) if worse.any() else 0.0}


def _mean_gains(context: TrainingContext) -> Tensor:
    """[actions]: the fall in the network's loss when each joins a random subset, so that pairs get their due."""
    n_rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS_TO_RANK // len(context.problem.columns)))
    network, rows = context.classifier, context.train.first(n_rows)
    scores, held = network.encoder.scores(rows.values), random_subsets(rows.available, context.generator)
    inputs, offered = network.encoder.masked(scores, held), network.encoder.masked(scores, rows.available)
    before, new = network.task.loss(network(inputs), rows.labels), rows.available & ~held
    gains = torch.zeros(context.problem.n_actions)
    for actions, logits in OneMore.of(network).logits(inputs, offered[:, None], new.any(0)):
        falls = before - network.task.loss(logits[:, :, 0], rows.labels)
        gains[actions] = (falls * new.T[actions]).sum(1) / new.T[actions].sum(1)
    return gains


def planned_spend(context: PolicyContext, finish: State) -> float | None:
    """How much to plan before the order takes over: half of what the order alone needs, and at least the horizon.

    None if all of the budget is to be planned. Where rows may stop, each purchase counts.
    """
    problem, budget = context.problem, context.budget
    if "order" not in finish or budget.soft or problem.rules.stops_early:
        return None
    planned, limit = max(problem.horizon, finish["enough"] / 2), problem.limit(budget)
    return planned if within(finish["enough"], limit) and not within(limit, planned) else None


@dataclass(frozen=True, eq=False)
class ThenInOrder:
    """Plays `policy` as if the budget were `planned`, and then buys in `order`."""

    policy: Policy
    planned: float
    order: Tensor

    def act(self, observation: Observation) -> Tensor:
        near = observation.legal & within(observation.spent[:, None] + observation.prices, self.planned)
        plans, lists = near.any(1), Ranked(self.order).act(observation)
        if not plans.any():
            return lists
        legal = near.where(plans[:, None], observation.legal)
        money = (self.planned - observation.spent).where(plans, observation.money_left)
        actions = self.policy.act(replace(observation, legal=legal, money_left=money))
        return functional.pad(actions[:, None], (0, lists.shape[1] - 1), value=STOP).where(plans[:, None], lists)
