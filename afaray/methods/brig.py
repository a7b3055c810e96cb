"""BRiG-AFA: Feng, Li and Li, "Bellman Risk-to-Go Learning for Non-Myopic Active Feature Acquisition" (2026)."""

import copy
from dataclasses import dataclass, replace

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Method
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.myopic import States, Walks, by_rows, uniform_choice
from afaray.methods.shared.risk import validation_risk
from afaray.methods.state import State
from afaray.models.classifier import MaskedClassifier, jitter
from afaray.models.networks import loaded, mlp
from afaray.models.training import fit, steps_for
from afaray.problem import STOP, Observation, Policy, Problem
from afaray.problem.budget import within
from afaray.problem.episode import legal_actions
from afaray.problem.task import BOTH_TASKS

_MOST_STEPS = 4000
_FEATURE_SCALE = 4
_DEEPENING_SHARE = 0.7
_MARGINS = (0, 0.5, 1, 2, 3, 4, 6, 8, 12)


class RiskToGo(nn.Module):
    """How far the final loss will lie below the present one, less what is still to be paid, after each action."""

    def __init__(self, problem: Problem, n_inputs: int, hidden: list[int]) -> None:
        super().__init__()
        self._task = problem.task
        self.network = mlp(n_inputs + problem.task.n_outputs + 1, hidden, problem.n_actions + 1)

    def forward(self, inputs: Tensor, logits: Tensor, money: Tensor) -> Tensor:
        """[..., actions], from the predictor's `inputs` and `logits`, and the share of the `money` [...] left."""
        answers = self.network(torch.cat([inputs, _FEATURE_SCALE * self._task.features(logits), money[..., None]], -1))
        # Most of what lies ahead is the same whichever action comes first, so it has an output of its own.
        return answers[..., :1] + answers[..., 1:] / _FEATURE_SCALE


@dataclass(frozen=True, eq=False)
class BrigPolicy:
    """Buys the action of least risk-to-go, and stops once none promises a gain."""

    predictor: MaskedClassifier
    risk: RiskToGo
    total: float
    """The price of all actions."""
    limit: float
    """The most that a row could spend in training."""
    surcharge: float | None
    """By how much alpha exceeds that of its training; None without an alpha."""
    margin: float = 0.0
    """The gain that it must see to go on."""

    def gains(self, observation: Observation) -> Tensor:
        inputs = self.predictor.encoder(observation)
        # Money beyond the price of everything was not counted in training either.
        money = observation.money_left.minimum(self.total - observation.spent)
        return self.risk(inputs, self.predictor(inputs), share_left(money, self.limit))

    def act(self, observation: Observation) -> Tensor:
        if self.surcharge is None:
            return observation.best(self.gains(observation))
        gains = self.gains(observation) - (self.surcharge * observation.prices).float()
        actions = observation.best(gains)
        return actions.where(gains.gather(1, actions[:, None])[:, 0] > self.margin, STOP)


def share_left(money: Tensor, limit: float) -> Tensor:
    return (money / limit).clamp(max=1).float()


class Backup:
    """The Bellman targets of one network, from the frozen one that looks a purchase less far."""

    def __init__(self, context: TrainingContext, settings: "Brig.Settings", risk: RiskToGo, limit: float) -> None:
        self._context, self._settings, self._risk, self._limit = context, settings, risk, limit
        self._predictor, self._prices = context.classifier, context.problem.prices
        self._scores = self._predictor.encoder.scores(context.train.values)
        self._shorter: RiskToGo | None = None

    def look_further(self) -> None:
        self._shorter = copy.deepcopy(self._risk).requires_grad_(False)

    def loss(self, walks: Walks) -> Tensor:
        context, predictor, states = self._context, self._predictor, walks.draw()
        scores = jitter(self._scores[states.rows], by_rows(context, 0.2, 0.02), context.generator)
        inputs = predictor.encoder.masked(scores, states.bought)
        with torch.no_grad():
            logits = predictor(inputs)
        gains = self._risk(inputs, logits, share_left(self._limit - states.spent, self._limit))
        with torch.no_grad():
            tries = self._settings.actions_per_state
            actions = uniform_choice(states.legal[:, None].expand(-1, tries, -1), context.generator)
            actions[:, 0] = walks.step(gains.where(states.legal, -torch.inf).argmax(1))
            now = predictor.task.loss(logits, context.train.labels[states.rows])
            targets = now[:, None] - self._risks_after(states, scores, actions)
        return functional.mse_loss(gains.gather(1, actions), targets)

    def _risks_after(self, states: States, scores: Tensor, actions: Tensor) -> Tensor:
        """[states, tries]"""
        context, predictor, alpha = self._context, self._predictor, self._context.budget.alpha
        bought = states.bought[:, None] | functional.one_hot(actions, context.problem.n_actions).bool()
        paid = self._prices.given(states.bought).gather(1, actions)
        inputs = predictor.encoder.masked(scores[:, None], bought)
        logits = predictor(inputs)
        risks = predictor.task.loss(logits, context.train.labels[states.rows, None])
        risks += (alpha or 0) * self._prices.mean * self._prices.in_means(paid)
        if self._shorter is None:
            return risks
        spent, bought = states.spent[:, None] + paid, bought.flatten(0, 1)
        available = context.train.available[states.rows].repeat_interleave(actions.shape[1], 0)
        legal = legal_actions(available, bought, spent.flatten(), self._prices.given(bought), self._limit)
        gains = self._shorter(inputs, logits, share_left(self._limit - spent, self._limit))
        best = gains.where(legal.view_as(gains), -torch.inf).amax(2)
        if alpha is None:
            return risks - best.nan_to_num(neginf=0.0)
        # The best of noisy estimates promises too much, and a policy that believed it would never stop.
        return risks - by_rows(context, 0.7, 1.0) * best.clamp(min=0)


class Brig(Method):
    """Regresses the frozen network's final loss on the state and the next action, backwards from the last purchase.

    Deviations from the paper: each Q_r starts from the weights of Q_(r-1) and reads the money left, so only the last
    is kept; r ends at `depth`, and beyond that it plans so many purchases ahead at every step; a network has an output
    for each action, reads the predictor's answer, and learns the risk less the present loss, which ranks the actions
    alike; each state tries a few actions, not all; states come from an exploring policy under the cell's budget, in
    place of random masks and roll-outs from the empty one; small tables get weight decay and noise on the inputs;
    under a budget that buys everything, where all orders end alike, it uses Q_1. The paper has neither prices nor
    stopping. Here alpha times each price is part of the risk, later gains are discounted on small tables, and it stops
    unless some risk lies below the present loss by a margin, which validation rows choose.
    """

    name = "brig"
    family = "planning"
    tasks = BOTH_TASKS
    sharding = "rollouts"
    citation = """
@misc{feng2026brig,
  title = {{BRiG-AFA}: {Bellman} Risk-to-Go Learning for Non-Myopic Active Feature Acquisition},
  author = {Feng, Jiaorong and Li, Qian and Li, Ying},
  year = {2026},
  eprint = {2608.02305},
  archiveprefix = {arXiv},
}
"""
    grids = {"default": {"learning_rate": [5e-3, 1.5e-3], "depth": [8, 2]}}

    class Settings(Method.Settings):
        depth: int = Field(8, ge=1)
        """The purchases that it looks ahead. 1 is the paper's myopic ablation."""
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 600 for up to 600 training rows, growing with their root to at most 4,000."""
        batch_size: int = Field(128, ge=1)
        """States in a gradient step."""
        actions_per_state: int = Field(8, ge=1)
        """Actions tried in each state: the policy's own, and the rest at random."""
        exploration: float = Field(0.3, ge=0, le=1)
        """Chance that a step on the way to a training state is a random one. At 1 the states are random masks."""
        hidden: list[PositiveInt] = Field([128, 128], min_length=1)
        """Widths of the network."""
        learning_rate: float = Field(5e-3, gt=0)
        """Peak rate."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        settings, problem, budget = self.settings, context.problem, context.budget
        risk = RiskToGo(problem, context.classifier.encoder.n_inputs, settings.hidden)
        limit = float(min(problem.limit(budget), problem.prices.total))
        walks, backup = (
            Walks(context, settings.batch_size, settings.exploration),
            Backup(context, settings, risk, limit),
        )
        steps = settings.steps or steps_for(len(context.train), 600, _MOST_STEPS)
        depth = 1 if not budget.soft and within(problem.prices.total, limit) else settings.depth
        deepens_at = {int(_DEEPENING_SHARE * steps * level / depth) for level in range(1, depth)}
        policy = BrigPolicy(context.classifier, risk, problem.prices.total, limit, 0.0 if budget.soft else None)

        def batch_loss(step: int) -> Tensor:
            if step in deepens_at:
                backup.look_further()
            return backup.loss(walks)

        if walks:
            context.notes.curves["validation_loss"] = fit(
                risk,
                batch_loss,
                lambda: validation_risk(context, policy),
                steps=steps,
                learning_rate=settings.learning_rate,
                weight_decay=by_rows(context, 0.3, 0.05),
                checks=5,
                keep_from=_DEEPENING_SHARE,
            )
        state = {"risk": risk.state_dict(), "limit": limit, "alpha": float(budget.alpha or 0)}
        return state | {"margin": _best_margin(context, policy)} | note_familiar(context)

    def policy(self, context: PolicyContext) -> Policy:
        predictor, state, alpha = context.classifier, context.state, context.budget.alpha
        risk = loaded(RiskToGo(context.problem, predictor.encoder.n_inputs, self.settings.hidden), state["risk"])
        surcharge = None if alpha is None else alpha - state["alpha"]
        policy = BrigPolicy(predictor, risk, context.problem.prices.total, state["limit"], surcharge, state["margin"])
        return familiar_first(context, policy)


def _best_margin(context: TrainingContext, policy: BrigPolicy) -> float:
    """How much too much the network still promises, by validation rows."""
    if not context.budget.alpha:
        return 0.0
    margins = [count * context.budget.alpha * context.problem.prices.mean for count in _MARGINS]
    return min(margins, key=lambda margin: validation_risk(context, replace(policy, margin=margin)))
