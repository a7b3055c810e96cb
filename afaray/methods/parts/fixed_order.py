"""Methods whose order of purchases ignores the values seen, and their rule for stopping."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, State, TrainingContext
from afaray.methods.contract import Method
from afaray.problem import STOP, Budget, Observation, Policy, play
from afaray.problem.budget import within
from afaray.problem.predictions import losses_at, step_grid


@dataclass(frozen=True, eq=False)
class Ranked:
    """Buys the first legal action of `ranking`, skipping what is blocked or too dear."""

    ranking: Tensor

    def act(self, observation: Observation) -> Tensor:
        return self.ranking[observation.legal[:, self.ranking].byte().argmax(1)]


@dataclass(frozen=True, eq=False)
class _StopAfter:
    policy: Policy
    length: int

    def act(self, observation: Observation) -> Tensor:
        return self.policy.act(observation).where(observation.steps < self.length, STOP)


def measure_lengths(context: TrainingContext, policy: Policy, budget: Budget) -> State:
    """The shared classifier's validation loss, and the mean cost, after each number of purchases within `budget`."""
    problem, rows = context.problem, context.validation
    played = play(policy, problem, rows, budget, context.seed)
    lengths = step_grid(played.actions.shape[1])
    losses = losses_at(context.classifier, problem, rows, played, lengths)
    return {"lengths": lengths, "losses": losses, "costs": played.total_costs[:, lengths].mean(0)}


def with_best_length(context: PolicyContext, policy: Policy) -> Policy:
    """`policy`, which under a soft budget stops at the best of the lengths that `measure_lengths` left in the state."""
    if context.budget.alpha is None:
        return policy
    costs = context.state["costs"]
    # Training may have measured lengths that this budget cannot reach.
    reachable = within(costs, context.problem.limit(context.budget))
    best = (context.state["losses"] + context.budget.alpha * costs).where(reachable, torch.inf).argmin()
    return _StopAfter(policy, int(context.state["lengths"][best]))


class FixedOrder(Method):
    """Under a soft budget, stops at the length that minimises validation loss plus alpha times cost.

    The loss is the shared classifier's, measured once for all alphas.
    """

    @abstractmethod
    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        """The policy that buys for as long as it can."""

    def training_budget(self, context: PlanContext) -> Budget | None:
        return Budget(context.train_budget.limit) if context.budget.soft else None

    def train(self, context: TrainingContext) -> State:
        return measure_lengths(context, self.order(context), context.budget)

    def policy(self, context: PolicyContext) -> Policy:
        return with_best_length(context, self.order(context))
