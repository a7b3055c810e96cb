"""An order of purchase with a model for some of its lengths, and the policies that climb it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from afaray.methods.contexts import TrainingContext
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.model import Lesson, Member, Model
from afaray.methods.panels.search import Order, totals
from afaray.methods.panels.stopping import Stopping
from afaray.methods.state import State
from afaray.problem import STOP, Evidence, Observation, Problem
from afaray.problem.budget import within
from afaray.problem.tracing import by_group

_EVERY_LENGTH_UP_TO = 8
_GROWTH, _DOUBLING_FROM = 1.3, 32
_MOST_WALKS = 4000


def rung_lengths(n_actions: int) -> list[int]:
    lengths = [0]
    while lengths[-1] < n_actions:
        last = lengths[-1]
        growth = _GROWTH if last < _DOUBLING_FROM else 2
        lengths.append(min(n_actions, last + 1 if last < _EVERY_LENGTH_UP_TO else round(last * growth)))
    return lengths


def fit_ladder(
    context: TrainingContext, coding: Coding, order: Order, lengths: Sequence[int], learn: Callable[[Lesson], Member]
) -> State:
    """With what the validation rows doubt, lose and spend at each rung."""
    problem, task, actions = context.problem, context.problem.task, torch.tensor(order, dtype=torch.int64)
    places, rows = _places(problem, actions), context.validation.first(_MOST_WALKS)
    fitted = [learn(Lesson.of(context, coding, (places < length).nonzero()[:, 0])) for length in lengths]
    logits = torch.stack([answer[: len(rows)] for _, answer in fitted], 1)
    paid = totals(problem, order).diff() * (rows.available & ~rows.given)[:, actions]
    losses = task.loss(logits, rows.labels[:, None])
    context.notes.ranking = [problem.actions[action] for action in order]
    context.notes.curves["validation_loss"] = list(zip(lengths, losses.mean(0).tolist(), strict=True))
    return {
        "order": actions,
        "lengths": torch.tensor(lengths),
        "models": [state for state, _ in fitted],
        "doubts": task.uncertainty(task.outputs(logits)),
        "losses": losses,
        "costs": problem.prices.in_means(torch.nn.functional.pad(paid.cumsum(1), (1, 0))[:, list(lengths)]),
    }


def _places(problem: Problem, order: Tensor) -> Tensor:
    """[columns]: the place in `order` of each column's action; -1 if it is known, and past the end if never bought."""
    places = torch.full((problem.n_actions + 1,), len(order))
    places[order], places[-1] = torch.arange(len(order)), -1
    return places[problem.unmasker.action_of_column]


class Ladder:
    """A classifier that answers with the lowest rung that reads all that a row holds of the order."""

    final_only = True

    def __init__(self, problem: Problem, state: State) -> None:
        self.problem, self.state, self.order, self.lengths = problem, state, state["order"], state["lengths"]
        self._places, self._models = _places(problem, self.order), [Model(problem, model) for model in state["models"]]

    def rungs_within(self, limit: float) -> int:
        return int(within(totals(self.problem, self.order.tolist())[self.lengths], limit).sum())

    def probabilities(self, evidence: Evidence) -> Tensor:
        held = evidence.bought[:, self.order] * torch.arange(1, len(self.order) + 1)
        reached = torch.nn.functional.pad(held, (1, 0)).amax(1)
        return self.at(torch.searchsorted(self.lengths, reached), evidence.values, reached)

    def at(self, rungs: Tensor, values: Tensor, reached: Tensor) -> Tensor:
        """By each row's rung. The places from `reached` on are still to come, so their gaps mean nothing."""
        answers = [partial(self._at_rung, rung) for rung in range(len(self._models))]
        return by_group(rungs, answers, self.problem.task.n_outputs, values, reached)

    def _at_rung(self, rung: int, values: Tensor, reached: Tensor) -> Tensor:
        columns = self._places < self.lengths[rung]
        return self._models[rung].probabilities(values[:, columns], self._places[columns] >= reached[:, None])


@dataclass(frozen=True, eq=False)
class InOrder:
    """Buys what it can of `order`, and nothing else."""

    order: Tensor
    in_bulk = True

    def act(self, observation: Observation) -> Tensor:
        if not len(self.order):
            return torch.full((len(observation),), STOP)
        legal = observation.legal[:, self.order]
        # A list ends the episode at an action that it cannot pay, and discounts only ever lower a price.
        legal &= within((observation.prices[:, self.order] * legal).cumsum(1), observation.money_left[:, None]) | (
            legal.cumsum(1) == 1
        )
        first = (~legal).int().argsort(dim=1, stable=True)
        return self.order[first].where(legal.gather(1, first), STOP)


class WhileInDoubt:
    """Climbs from rung to rung for as long as the next is worth its price to the row.

    Where results are delayed it waits for them at each rung, so it uses only as many rungs as the rounds allow.
    """

    in_bulk = True

    def __init__(self, ladder: Ladder, n_rungs: int, rate: float) -> None:
        self._ladder, self._task, self._rungs = ladder, ladder.problem.task, _worth_a_wait(ladder, n_rungs, rate)
        self._lengths = ladder.lengths[self._rungs]
        self._order = ladder.order[: int(self._lengths[-1])]
        self._stopping = _stopping(ladder, self._rungs.tolist(), rate)

    def act(self, observation: Observation) -> Tensor:
        if not len(self._order):
            return torch.full((len(observation),), STOP)
        legal, lengths, all_places = observation.legal[:, self._order], self._lengths, torch.arange(len(self._order))
        places = legal.int().argmax(1)
        stages = torch.searchsorted(lengths, places, right=True) - 1
        # Between two rungs the doubt stays and the price falls, so a row that has set out goes on.
        doubts = self._task.uncertainty(self._ladder.at(self._rungs[stages], observation.values, places))
        wanted = legal & (all_places < lengths[stages + 1, None])
        prices = self._ladder.problem.prices.in_means((observation.prices[:, self._order] * wanted).sum(1))
        waits = (observation.pending[:, self._order] & (all_places < lengths[stages, None])).any(1)
        return self._order[places].where(legal.any(1) & ~waits & self._stopping.goes_on(stages, doubts, prices), STOP)


def _stopping(ladder: Ladder, rungs: list[int], rate: float) -> Stopping:
    return Stopping(ladder.state["doubts"][:, rungs], ladder.state["costs"][:, rungs], rate)


def _worth_a_wait(ladder: Ladder, n_rungs: int, rate: float) -> Tensor:
    """The rungs at which to look. While they need too many rounds, the one that is missed least goes."""
    rules, rungs = ladder.problem.rules, list(range(n_rungs))
    if rules.max_rounds is None:
        return torch.tensor(rungs)
    is_delayed = torch.isin(ladder.order, torch.tensor(rules.delayed, dtype=torch.int64))
    delayed_so_far = torch.nn.functional.pad(is_delayed.cumsum(0), (1, 0))[ladder.lengths]
    to_expect = ladder.state["doubts"] + rate * ladder.state["costs"]

    def outcome(kept: list[int]) -> float:
        """No row can stop before it has the tests under `always`."""
        if not (ends := [rung for rung in kept if ladder.lengths[rung] >= len(rules.always)]):
            return torch.inf
        return float(to_expect[:, ends].gather(1, _stopping(ladder, ends, rate).ends[:, None]).mean())

    while 1 + int((delayed_so_far[rungs[:-1]].diff() > 0).sum()) > rules.max_rounds:
        # A look before the first delayed test is free.
        costly = [rung for rung in rungs if delayed_so_far[rung]]
        rungs = min(([rung for rung in rungs if rung != dropped] for dropped in costly), key=outcome)
    return torch.tensor(rungs)
