"""Methods whose order of purchases ignores the values seen, and their rule for stopping."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import NO_TRAINING, Method, NoTraining
from afaray.methods.state import State
from afaray.problem import STOP, Budget, Classifier, Observation, Policy, play
from afaray.problem.budget import within
from afaray.problem.predictions import losses_at, step_grid
from afaray.problem.tracing import replaceable

_MOST_ROWS = 8192


@replaceable
def affordable_run(observation: Observation, orders: Tensor) -> Tensor:
    """Each row's legal actions among its `orders` [rows, k], for as long as the money lasts; padded with STOP."""
    legal = observation.legal.gather(1, orders)
    legal_first = (~legal).byte().argsort(dim=1, stable=True)
    actions = orders.gather(1, legal_first).where(legal.gather(1, legal_first), STOP)
    taken = within(_totals(observation, actions), (observation.spent + observation.money_left)[:, None])
    taken[:, :1] = True
    taken &= actions != STOP
    return functional.pad(actions.where(taken, STOP), (0, 1), value=STOP)[:, : max(1, int(taken.sum(1).max()))]


def _totals(observation: Observation, lists: Tensor) -> Tensor:
    """The spend after each place of `lists` [rows, k], at today's prices: a discount can only lower it."""
    return observation.spent[:, None] + observation.prices.gather(1, lists.clamp(min=0)).cumsum(1)


@dataclass(frozen=True, eq=False)
class Ranked:
    """Buys in the order of `ranking`, skipping what is blocked or too dear, and stops where it ends."""

    ranking: Tensor

    def act(self, observation: Observation) -> Tensor:
        return affordable_run(observation, self.ranking.expand(len(observation), -1))


@dataclass(frozen=True, eq=False)
class StopAfter:
    policy: Policy
    length: int
    most_spent: float = math.inf

    def act(self, observation: Observation) -> Tensor:
        lists = self.policy.act(observation).reshape(len(observation), -1)
        short_enough = observation.steps[:, None] + torch.arange(lists.shape[1]) < self.length
        # A row that lacks the usual purchases must not make up the length with dearer ones than were ever weighed.
        return lists.where(short_enough & within(_totals(observation, lists), self.most_spent), STOP)


def measure_lengths(
    context: TrainingContext, policy: Policy, budget: Budget, classifier: Classifier | None = None
) -> State:
    """The validation loss, by default the shared classifier's, and the cost after each number of purchases."""
    problem, rows = context.problem, context.validation.first(_MOST_ROWS)
    played = play(policy, problem, rows, budget, context.seed)
    lengths = step_grid(played.actions.shape[1])
    losses = losses_at(classifier or context.predictor, problem, rows, played, lengths)
    costs = played.total_costs[:, lengths]
    return {"lengths": lengths, "losses": losses, "costs": costs.mean(0), "most_spent": costs.amax(0)}


def with_best_length(context: PolicyContext, policy: Policy) -> Policy:
    """`policy`, which under a soft budget stops at the best of the lengths that `measure_lengths` left in the state."""
    if context.budget.alpha is None:
        return policy
    costs = context.state["costs"]
    # Training may have measured lengths that this budget cannot reach.
    reachable = within(costs, context.problem.limit(context.budget))
    best = (context.state["losses"] + context.budget.alpha * costs).where(reachable, torch.inf).argmin()
    return StopAfter(policy, int(context.state["lengths"][best]), float(context.state["most_spent"][best]))


class FixedOrder(Method):
    """Under a soft budget, stops at the length that minimises validation loss plus alpha times cost.

    The loss is the shared classifier's, measured once for all alphas.
    """

    plans_rounds = True

    @abstractmethod
    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        """The policy that buys for as long as it can."""

    def training_budget(self, context: PlanContext) -> Budget | NoTraining:
        return Budget(context.train_budget.limit) if context.budget.soft else NO_TRAINING

    def train(self, context: TrainingContext) -> State:
        return measure_lengths(context, self.order(context), context.budget)

    def policy(self, context: PolicyContext) -> Policy:
        return with_best_length(context, self.order(context))
