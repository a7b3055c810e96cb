"""What the myopic methods share: the rule of thesis Eq. 4.1, and training on the states that a policy visits."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from afaray.methods.contexts import PlanContext, TrainingContext
from afaray.methods.contract import Method
from afaray.problem import STOP, Budget, Classifier, Episodes, Observation, Policy, Problem, play
from afaray.problem.episode import playable_rows
from afaray.problem.predictions import losses_at, step_grid

_ROWS_PER_ROUND = 512
_BATCHES_PER_ROUND = 32
# One round holds too few rows: estimates would follow its luck.
_ROUNDS_KEPT = 12
_EARLY_STEPS = 4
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


def uniform_choice(legal: Tensor, generator: torch.Generator) -> Tensor:
    """One of the marked actions along the last axis."""
    return (torch.rand(legal.shape, generator=generator) + legal).argmax(-1)


@dataclass(frozen=True, eq=False)
class States:
    rows: Tensor
    """[states]: indices into the training rows."""
    bought: Tensor
    legal: Tensor


class Visits:
    """Draws training states from the paths of a policy that is still learning.

    Late steps are thinned out (step t is reached with chance 4 / (t + 1)): every episode depends on its first choices,
    and small budgets on nothing else.
    """

    def __init__(self, context: TrainingContext, policy: Policy, exploration: float) -> None:
        self._context = context
        self._policy = policy
        self._exploration = exploration
        self._draws = 0
        self._rounds: deque[list[tuple[Tensor, Tensor, Tensor]]] = deque(maxlen=_ROUNDS_KEPT)
        self._playable = playable_rows(context.problem, context.train, context.budget)

    def __bool__(self) -> bool:
        """False if no training row can buy anything."""
        return len(self._playable) > 0

    def draw(self, n_states: int) -> States:
        if self._draws % _BATCHES_PER_ROUND == 0:
            self._rounds.append(self._play_round())
            self._pool = States(*(torch.cat(part) for part in zip(*chain(*self._rounds), strict=True)))
        self._draws += 1
        index = torch.randint(len(self._pool.rows), (n_states,), generator=self._context.generator)
        return States(self._pool.rows[index], self._pool.bought[index], self._pool.legal[index])

    @torch.no_grad()
    def _play_round(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        context, generator = self._context, self._context.generator
        rows = self._playable[torch.randint(len(self._playable), (_ROWS_PER_ROUND,), generator=generator)]
        # An alpha of 0 makes STOP legal, by which episodes are cut short.
        episodes = Episodes(context.problem, context.train.take(rows), Budget(context.budget.limit, 0.0), generator)
        lengths = _EARLY_STEPS / torch.rand(len(rows), generator=generator)
        visited = []
        while (observation := episodes.observe()) is not None:
            visited.append((rows[episodes.active], observation.bought, observation.legal))
            explores = torch.rand(len(observation), generator=generator) < self._exploration
            actions = uniform_choice(observation.legal, generator).where(explores, self._policy.act(observation))
            episodes.step(actions.where(observation.steps + 2 < lengths[episodes.active], STOP))
        return visited


def path_loss(context: TrainingContext, policy: Policy, classifier: Classifier) -> float:
    """The validation loss along the policy's paths, with the steps weighted as in `Visits`."""
    rows = context.validation.take(torch.arange(min(len(context.validation), _VALIDATION_ROWS)))
    played = play(policy, context.problem, rows, context.budget, context.seed)
    steps = step_grid(played.actions.shape[1])
    weights = (_EARLY_STEPS / steps.clamp(min=_EARLY_STEPS)).double()
    return float(losses_at(classifier, context.problem, rows, played, steps) @ weights / weights.sum())
