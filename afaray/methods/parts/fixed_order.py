"""Methods whose order of purchases ignores the values seen, and their rule for stopping."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, State, TrainingContext
from afaray.methods.contract import Method
from afaray.problem import STOP, Budget, Observation, Policy, play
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
        problem, rows = context.problem, context.validation
        played = play(self.order(context), problem, rows, context.budget, context.seed)
        lengths = step_grid(played.actions.shape[1])
        losses = losses_at(context.classifier, problem, rows, played, lengths)
        return {"lengths": lengths, "losses": losses, "costs": played.total_costs[:, lengths].mean(0)}

    def policy(self, context: PolicyContext) -> Policy:
        if context.budget.alpha is None:
            return self.order(context)
        best = torch.argmin(context.state["losses"] + context.budget.alpha * context.state["costs"])
        return _StopAfter(self.order(context), int(context.state["lengths"][best]))
