"""What the myopic methods share: the rule of thesis Eq. 4.1, and the loss by which their training is checked."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from afaray.methods.contexts import PlanContext, TrainingContext
from afaray.methods.contract import Method
from afaray.methods.parts.walks import EARLY_STEPS
from afaray.problem import STOP, Budget, Classifier, Observation, Policy, Problem, play
from afaray.problem.predictions import losses_at, step_grid

_VALIDATION_ROWS = 1024


class Myopic(Method):
    """Trains once for all alphas and all budgets up to the horizon."""

    family = "myopic"
    sharding = "rollouts"

    def training_budget(self, context: PlanContext) -> Budget | None:
        return context.problem.up_to_horizon(context.train_budget)


@dataclass(frozen=True, eq=False)
class GreedyPolicy:
    """Buys the action of most information per unit of cost, and stops when that falls below alpha."""

    problem: Problem
    information: Callable[[Observation], Tensor]
    """[rows, actions], in nats."""
    alpha: float | None = None

    def act(self, observation: Observation) -> Tensor:
        rates = self.information(observation) / self.problem.prices.in_means(observation.prices)
        actions = observation.best(rates)
        if self.alpha is None:
            return actions
        worthwhile = rates.gather(1, actions[:, None])[:, 0] >= self.alpha * self.problem.prices.mean
        return actions.where(worthwhile, STOP)


def path_loss(context: TrainingContext, policy: Policy, classifier: Classifier) -> float:
    """The validation loss along the policy's paths, with the steps weighted as in `Walks.step`."""
    rows = context.validation.first(_VALIDATION_ROWS)
    played = play(policy, context.problem, rows, context.budget, context.seed)
    steps = step_grid(played.actions.shape[1])
    weights = (EARLY_STEPS / steps.clamp(min=EARLY_STEPS)).double()
    return float(losses_at(classifier, context.problem, rows, played, steps) @ weights / weights.sum())
