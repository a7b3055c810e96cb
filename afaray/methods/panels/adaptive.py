"""The route on which each row buys what promises most for it, and that route's classifier."""

import torch
from torch import Tensor

from afaray.methods.panels.coding import Coding
from afaray.methods.panels.foresight import LearntChooser
from afaray.methods.panels.guide import Guide, positions
from afaray.methods.panels.model import reader
from afaray.methods.panels.pooling import finished
from afaray.methods.panels.stopping import Stopping
from afaray.methods.state import State
from afaray.problem import STOP, Evidence, Observation, Problem

ROWS_PER_PASS = 256
_LOWEST_LOG = -16.0


class GuidedChooser:
    """Names each row's legal action of most gain for its price, among those that the guide knows."""

    is_quick = False

    def __init__(self, problem: Problem, state: State) -> None:
        self.columns, self.coding, self.guide = state["columns"], Coding(**state["coding"]), Guide.of(state["guide"])
        self._problem, self._filled, self.task = problem, state["filled"], problem.task
        self._owners = problem.unmasker.action_of_column[self.columns]

    def choose(
        self, observation: Observation, log_weights: Tensor | None = None, noise: Tensor | float = 1.0
    ) -> Tensor:
        places = positions(self.coding, observation.values[:, self.columns])
        gains = self.guide.gains(places, self.task.weights, log_weights) * self._filled
        # Each column of a group takes its share of the doubt that the others leave.
        kept = torch.zeros(len(observation), self._problem.n_actions + 1).index_add(1, self._owners, (-gains).log1p())
        rates = -kept[:, :-1].expm1() / self._problem.prices.in_means(observation.prices)
        rates = rates.where(observation.legal, 0.0) * noise
        return rates.argmax(1).where(rates.amax(1) > 0, STOP)

    def answers(self, values: Tensor, inputs: Tensor) -> list[Tensor]:
        places = positions(self.coding, values)
        return [self.guide.by_histograms(places), self.guide.by_gaussians(places)]


Chooser = GuidedChooser | LearntChooser


class Answers:
    """The chooser's own answers and those of `members`, from its columns with NaN wherever nothing is seen."""

    def __init__(self, chooser: Chooser, members: list[State]) -> None:
        self._chooser, self._members = chooser, [reader(chooser.task, each) for each in members]

    def of(self, values: Tensor) -> Tensor:
        """[answers, rows, outputs]: normalised logits."""
        parts = []
        for some in values.split(ROWS_PER_PASS):
            inputs = self._chooser.coding.inputs(some)
            others = [member(some, inputs) for member in self._members]
            parts.append(torch.stack([*self._chooser.answers(some, inputs), *others]))
        return torch.cat(parts, 1).clamp(min=_LOWEST_LOG)


def summed(route: State, answers: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and the cues to a number's deviation. The answers' weights depend on each row's count of values."""
    weights = route["weights"][torch.searchsorted(route["counts"], counts).clamp(max=len(route["counts"]) - 1)]
    return (answers * weights.T[..., None]).sum(0), torch.cat([answers[..., 1], (counts[None] + 1.0).log()]).T


class Adaptive:
    """Both the policy and its classifier. Without a `rate` it buys for as long as it can."""

    def __init__(self, problem: Problem, route: State, limit: float, rate: float | None, in_bulk: bool = False) -> None:
        self._chooser: Chooser = (GuidedChooser if "guide" in route else LearntChooser)(problem, route)
        self._problem, self._route, self.final_only = problem, route, not self._chooser.is_quick
        self.in_bulk = in_bulk and self._chooser.is_quick
        self._answers, self._stopping = Answers(self._chooser, route["members"]), None
        if rate is not None:
            reach = problem.prices.in_means(torch.tensor(limit, dtype=torch.float64)) * (1 + 1e-6)
            stages = (route["costs"] <= reach).cumsum(1) - 1
            self._stopping = Stopping(route["doubts"].gather(1, stages), route["costs"].gather(1, stages), rate)

    def probabilities(self, evidence: Evidence) -> Tensor:
        values = evidence.values[:, self._chooser.columns]
        logits, cues = summed(self._route, self._answers.of(values), (~values.isnan()).sum(1))
        return finished(self._problem, self._route, logits, cues)

    def act(self, observation: Observation) -> Tensor:
        actions, going = self._chooser.choose(observation), observation.steps < self._route["costs"].shape[1] - 1
        if self._stopping is not None:
            doubts = self._problem.task.uncertainty(self.probabilities(observation))
            prices = self._problem.prices.in_means(observation.prices.gather(1, actions.clamp(min=0)[:, None])[:, 0])
            going &= self._stopping.goes_on(observation.steps, doubts, prices)
        return actions.where(going, STOP)
