"""Methods whose order of purchases ignores the values seen, and their rule for stopping."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, State, TrainingContext
from afaray.methods.contract import Method
from afaray.problem import STOP, Budget, Classifier, Observation, Policy, play
from afaray.problem.budget import within
from afaray.problem.predictions import losses_at, step_grid

_MOST_ROWS = 8192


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
    most_spent: float

    def act(self, observation: Observation) -> Tensor:
        actions = self.policy.act(observation)
        # A row that lacks the usual purchases must not make up the length with dearer ones than were ever weighed.
        totals = observation.spent + observation.prices.gather(1, actions.clamp(min=0)[:, None])[:, 0]
        return actions.where((observation.steps < self.length) & within(totals, self.most_spent), STOP)


def measure_lengths(
    context: TrainingContext, policy: Policy, budget: Budget, classifier: Classifier | None = None
) -> State:
    """The validation loss, by default the shared classifier's, and the cost after each number of purchases."""
    problem, rows = context.problem, context.validation.take(torch.arange(min(len(context.validation), _MOST_ROWS)))
    played = play(policy, problem, rows, budget, context.seed)
    lengths = step_grid(played.actions.shape[1])
    losses = losses_at(classifier or context.classifier, problem, rows, played, lengths)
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
    return _StopAfter(policy, int(context.state["lengths"][best]), float(context.state["most_spent"][best]))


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
