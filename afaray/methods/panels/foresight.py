"""Networks that say what a purchase is worth, also for the purchases that it opens the way to."""

import torch
from torch import Tensor, nn

from afaray.methods.panels.coding import Coding
from afaray.methods.state import State
from afaray.models.networks import loaded, mlp
from afaray.problem import STOP, Observation, Problem
from afaray.problem.budget import within

PATIENCE = 0.6
"""What the gains of each later purchase count for."""
NOW, LATER, SHARE = range(3)
BLENDS = ((1.0, 0.0, 0.0), (0.75, 0.0, 0.25), (0.0, 0.85, 0.15), (0.0, 0.6, 0.4), (0.0, 0.0, 1.0))
"""The ways to weigh the three measures of a purchase, among which validation rows choose."""
_VALUE_WIDTH = 128
_TINY, _LOWEST, _ROUNDING = 1e-12, -1e9, 1e-5


class Foresight(nn.Module):
    """A predictor on coded columns, and a network with three measures of each action.

    NOW is the share of the row's doubt that the action removes. LATER adds what the best further purchases would
    remove. SHARE is the action's part in the prediction that everything would give, which is large for a switch that
    says nothing by itself.
    """

    def __init__(self, problem: Problem, n_inputs: int, n_actions: int, width: int) -> None:
        super().__init__()
        self.task = problem.task
        self.predictor = mlp(n_inputs, [width, width], self.task.n_outputs)
        self.value = mlp(n_inputs + self.task.n_outputs + 1, [_VALUE_WIDTH] * 2, 3 * (n_actions + 1))

    def doubt(self, logits: Tensor) -> Tensor:
        return self.task.uncertainty(self.task.outputs(logits))

    def measures(self, inputs: Tensor, logits: Tensor) -> Tensor:
        """[..., 3, actions], as logits."""
        doubt = (self.doubt(logits)[..., None] + 0.01).log() / 2
        answers = self.value(torch.cat([inputs, 4 * self.task.features(logits), doubt], -1)).unflatten(-1, (3, -1))
        # Most of what a state says holds for all its actions. The shift starts the shares near their low end.
        return answers[..., :1] + answers[..., 1:] - 2


def merits(measures: Tensor, legal: Tensor) -> Tensor:
    """[rows, 3, actions]: the logs of amounts that can be divided by a price."""
    now, later = measures[:, NOW].sigmoid(), measures[:, LATER].sigmoid()
    # A useless purchase only puts the others off, so it is the excess over that which a price pays for.
    excess = (later - PATIENCE * later.where(legal, 0.0).amax(1, keepdim=True)).clamp(min=0) + 0.02 * later
    # A share is of roots, and its square grows as information does.
    return torch.stack([(now + _TINY).log(), (excess + _TINY).log(), 2 * measures[:, SHARE]], 1)


class LearntChooser:
    """Names each row's legal action of most merit for its price, among those that the networks know."""

    is_quick = True

    def __init__(self, problem: Problem, state: State) -> None:
        self.columns, self.coding, self.task = state["columns"], Coding(**state["coding"]), problem.task
        self._prices, self._actions, self._blend = problem.prices, state["actions"], state["blend"]
        sizes = len(self.coding.column_of_input), len(self._actions), len(state["foresight"]["predictor.0.bias"])
        self._model = loaded(Foresight(problem, *sizes), state["foresight"])

    def choose(self, observation: Observation) -> Tensor:
        if not len(self._actions):
            return torch.full((len(observation),), STOP)
        inputs, legal = self.coding.inputs(observation.values[:, self.columns]), observation.legal[:, self._actions]
        prices = observation.prices[:, self._actions]
        each = merits(self._model.measures(inputs, self._model.predictor(inputs)), legal)
        costs = self._prices.in_means(prices).clamp(min=_TINY).log()
        worth = (each * self._blend[:, None]).sum(1).where(legal, _LOWEST)
        best, greedy = ((own - costs).where(legal, -torch.inf).argmax(1, keepdim=True) for own in (worth, each[:, NOW]))
        # A purchase opens the way to nothing if the others that are wanted are then out of reach.
        is_best = best == torch.arange(len(self._actions))
        outlay = (prices * (is_best + worth.where(~is_best, _LOWEST).softmax(1))).sum(1)
        leads_on = within(outlay * (1 - _ROUNDING), observation.money_left)
        return self._actions[best[:, 0].where(leads_on, greedy[:, 0])].where(legal.any(1), STOP)

    def answers(self, values: Tensor, inputs: Tensor) -> list[Tensor]:
        return [self.task.normalised(self._model.predictor(inputs))]
