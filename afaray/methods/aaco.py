"""AACO: Valancius, Lennon and Oliva, "Acquisition Conditioned Oracle for Nongreedy Active Feature Acquisition"."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier
from afaray.methods.shared.distinct import distinct_rows
from afaray.methods.shared.finishing import ThenInOrder, note_finish, planned_spend
from afaray.methods.shared.horizon import near_horizon
from afaray.methods.shared.neighbours import search_among
from afaray.methods.state import State
from afaray.models.predictors.purchases import SHORTLIST, on_subsets
from afaray.models.subset_losses import SubsetLosses
from afaray.problem import STOP, Budget, Observation, Policy, stream
from afaray.problem.budget import within
from afaray.problem.task import BOTH_TASKS

_OPENING_ROWS = 1024
_CELLS_PER_PASS = 1 << 20
_EQUAL_FAVOURITES = 8


class AacoSettings(Method.Settings):
    neighbours: int = Field(20, ge=1)
    """Training rows that stand in for what a row has not bought."""
    subsets: int = Field(64, ge=2)
    """Candidate subsets in each state. With few enough actions, all subsets are tried."""
    search: Literal["subsets", "single"] = "subsets"
    """`single` scores one action at a time, as AFABench does when features are grouped."""


class Oracle:
    """Buys from the subset whose loss on the nearest training rows, plus alpha times its cost, is lowest.

    It is mask-aware (thesis Def. 4.7): a neighbour is compared, and scored, on what it has.
    """

    def __init__(self, context: PolicyContext | TrainingContext, settings: AacoSettings, rows: State) -> None:
        self.problem = problem = context.problem
        self.settings = settings
        self.model = context.classifier
        self._subset_losses = SubsetLosses(self.model)
        self._predictor, self._values = context.better_predictor, rows["values"]
        self.alpha = None if context.budget.alpha is None else context.budget.alpha * problem.prices.mean
        encoder = self.model.encoder
        self.scores, self.labels = encoder.scores(rows["values"]), rows["labels"]
        self.available = self.usable(rows["available"])
        self._search = search_among(encoder, self.scores, self.available, context.shards)
        # All rows are equally near an empty state, so first purchases are weighed once, on many of them.
        neighbours = torch.arange(min(len(self.labels), _OPENING_ROWS))[None]
        nothing = torch.zeros(1, problem.n_actions, dtype=torch.bool)
        # Without a limit, most candidates would hold hundreds of a wide table's actions, and never be worth their cost.
        self._most_planned = problem.limit(near_horizon(problem, context.budget))
        prices, money = problem.prices.given(nothing), torch.tensor([self._most_planned], dtype=torch.float64)
        self._merits = self._rates(neighbours, nothing, ~nothing, prices)[1][0]
        self._candidates = Candidates(self._merits, settings.subsets, stream(context.seed, "subsets"))
        # With every single action among them, a row finds an opening whatever it lacks.
        subsets = self._subsets(within(prices, money), prices, money)
        subsets = torch.cat([subsets, singles(~nothing)[1]], 1)
        self._openings, self._opening_objective = subsets[0], self._objective(neighbours, nothing, subsets, prices)

    def usable(self, available: Tensor) -> Tensor:
        """The actions that each training row counts as having."""
        return available

    def expected(self, losses: Tensor, sets: Tensor, available: Tensor) -> Tensor:
        """[rows, sets] from the neighbours' `losses` [rows, neighbours, sets] and what they have `available`."""
        return losses.mean(1)

    def act(self, observation: Observation) -> Tensor:
        return self.decide(observation, None)

    def decide(self, observation: Observation, themselves: Tensor | None) -> Tensor:
        """For training rows, `themselves` [rows, copies] gives the indices that may not be their neighbours."""
        actions = torch.empty(len(observation), dtype=torch.int64)
        informed = observation.mask.any(1)
        if not informed.all():
            out_of_reach = (~observation.legal).float() @ self._openings.float().T > 0
            subset = self._openings[self._opening_objective.where(~out_of_reach, torch.inf).argmin(1)]
            actions = self._merits.where(subset, -torch.inf).argmax(1).where(subset.any(1), STOP)
        if informed.any():
            own = None if themselves is None else themselves[informed]
            neighbours = self._neighbours(observation.values[informed], observation.bought[informed], own)
            money = observation.money_left.clamp(max=self._most_planned)
            state = [observation.bought, observation.legal, observation.prices, money]
            state = [neighbours, *(part[informed] for part in state)]
            firsts, kinds = distinct_rows(*state)
            actions[informed] = self._plan(*(part[firsts] for part in state))[kinds]
        return actions

    def _plan(self, neighbours: Tensor, bought: Tensor, legal: Tensor, prices: Tensor, money: Tensor) -> Tensor:
        subsets = self._subsets(legal, prices, money)
        if self._predictor is not None:
            subsets = self._shortlist(neighbours, bought, subsets, prices)
        subset = subsets[torch.arange(len(subsets)), self._objective(neighbours, bought, subsets, prices).argmin(1)]
        choices, rates = self._rates(neighbours, bought, subset, prices)
        return choices.gather(1, rates.argmax(1, keepdim=True))[:, 0].where(subset.any(1), STOP)

    def _neighbours(self, values: Tensor, bought: Tensor, themselves: Tensor | None) -> Tensor:
        encoder, k = self.model.encoder, self.settings.neighbours
        n_copies = 0 if themselves is None else themselves.shape[1]
        found = self._search.nearest(encoder.scores(values), encoder.spread(bought), k + n_copies)
        if themselves is None:
            return found
        others_first = (found[:, :, None] == themselves[:, None]).any(2).byte().argsort(dim=1, stable=True)
        return found.gather(1, others_first[:, :-n_copies])

    def _subsets(self, legal: Tensor, prices: Tensor, money: Tensor) -> Tensor:
        if self.settings.search == "single":
            return torch.cat([torch.zeros_like(legal)[:, None], singles(legal)[1]], 1)
        return self._candidates.of(legal, prices, money)

    def _shortlist(self, neighbours: Tensor, bought: Tensor, subsets: Tensor, prices: Tensor) -> Tensor:
        """The empty subset, and the few distinct others that the network likes best."""
        objective = self._objective(neighbours, bought, subsets, prices, roughly=True)
        objective[first_copies(subsets) != torch.arange(subsets.shape[1])] = torch.inf
        objective[:, 0] = -torch.inf
        best = objective.argsort(dim=1, stable=True)[:, : 1 + SHORTLIST]
        return subsets[torch.arange(len(subsets))[:, None], best]

    def _objective(
        self, neighbours: Tensor, bought: Tensor, subsets: Tensor, prices: Tensor, roughly: bool = False
    ) -> Tensor:
        losses = self.losses(neighbours, bought[:, None] | subsets, roughly)
        if self.alpha is None:
            return losses.masked_fill_(~subsets.any(2), torch.inf)
        return losses + self.alpha * (subsets * self.problem.prices.in_means(prices)[:, None]).sum(2)

    def _rates(self, neighbours: Tensor, bought: Tensor, subset: Tensor, prices: Tensor) -> tuple[Tensor, Tensor]:
        """The subset's actions, and the fall in loss per unit of cost that each brings alone."""
        choices, alone = singles(subset)
        losses = self.losses(neighbours, torch.cat([bought[:, None], bought[:, None] | alone], 1), roughly=True)
        return choices, (losses[:, :1] - losses[:, 1:]) / self.problem.prices.in_means(prices).gather(1, choices)

    def losses(self, neighbours: Tensor, sets: Tensor, roughly: bool = False) -> Tensor:
        """[rows, sets]: the loss expected of each of `sets` [rows, sets, actions]; `roughly` asks the network."""
        size = max(1, _CELLS_PER_PASS // ((neighbours.shape[1] + sets.shape[1]) * self.model.encoder.n_inputs))
        return torch.cat(
            [self._losses(*part, roughly) for part in zip(neighbours.split(size), sets.split(size), strict=True)]
        )

    def _losses(self, neighbours: Tensor, sets: Tensor, roughly: bool) -> Tensor:
        scores, labels, available = (
            whole.index_select(0, neighbours.flatten()).unflatten(0, neighbours.shape)
            for whole in (self.scores, self.labels, self.available)
        )
        firsts = first_copies(sets)
        is_first = firsts == torch.arange(sets.shape[1])
        groups, subsets = is_first.nonzero()[:, 0], sets[is_first]
        if roughly or self._predictor is None:
            losses = self._subset_losses(scores, labels, available, groups, subsets)
        else:
            rows, shown = neighbours[groups], (subsets[:, None] & available[groups]).flatten(0, 1)
            answers = on_subsets(self._predictor, self.problem, self._values, rows.flatten(), shown)
            losses = self.model.task.loss(answers.unflatten(0, rows.shape), labels[groups])
        numbers = is_first.flatten().cumsum(0).view_as(firsts).gather(1, firsts) - 1
        return self.expected(losses[numbers].mT, sets, available).gather(1, firsts)


class TrainingRows(Pretraining):
    """The rows that the oracle consults, kept as a stage so that the policy can be rebuilt without the data."""

    name = "training_rows"
    version = 2

    def needs(self) -> Sequence[Pretraining]:
        return (SharedClassifier(),)

    def train(self, context: TrainingContext) -> State:
        rows = context.train
        return {"values": rows.values, "labels": rows.labels, "available": rows.available} | note_finish(context)


class Aaco(Method):
    """Searches subsets of the unbought actions, judging each by the shared predictor's loss on the nearest rows.

    From the best subset it buys the action that lowers that loss most per unit of cost, and plans again; it stops when
    the empty subset is best. Neighbours are scored on their own values, as in thesis 4.4.2. Deviations from the paper:
    only subsets that fit the budget are candidates, so a hard budget needs no alpha; half of them favour the actions
    that are best alone; the first action is chosen on 1,024 training rows, since all are equally near an empty state;
    without a hard budget a subset costs at most the horizon; the default is 20 neighbours, not 5. For a number the loss
    is the squared error over the target's variance. A hard budget beyond the horizon, within which a fixed order
    validates as well as buying everything, is planned only in part and finished in that order (see `planned_spend`).
    """

    name = "aaco"
    citation = """
@inproceedings{valancius2024acquisition,
  title = {Acquisition Conditioned Oracle for Nongreedy Active Feature Acquisition},
  author = {Valancius, M. and Lennon, M. and Oliva, J.},
  booktitle = {International Conference on Machine Learning},
  pages = {48957--48975},
  year = {2024},
}
"""
    version = 5
    family = "planning"
    tasks = BOTH_TASKS
    sharding = "search"
    alphas = (0.003, 0.015, 0.07, 0.25, 0.45)
    grids = {"default": {"neighbours": [20, 5, 10, 50]}}
    carries_rows = True
    oracle: ClassVar[type[Oracle]] = Oracle

    class Settings(AacoSettings):
        plan_throughout: bool = False
        """Plan every purchase, even of a hard budget so large that a fixed order does as well as buying everything."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return SharedClassifier(), TrainingRows()

    def policy(self, context: PolicyContext) -> Policy:
        rows = context.pretrained[TrainingRows.name]
        planned = None if self.settings.plan_throughout else planned_spend(context, rows)
        if planned is None:
            return self.oracle(context, self.settings, rows)
        oracle = self.oracle(replace(context, budget=Budget(planned)), self.settings, rows)
        return ThenInOrder(oracle, planned, rows["order"])


class Candidates:
    """Subsets of the legal actions that fit the money left. The first is always the empty one.

    With few actions these are all subsets. Otherwise each is a random order of the actions, drawn once, cut off at a
    random share of what the row could still spend; some are cut off after one action, so that small gains are seen.
    `merits` [actions] says what each action is worth alone. The best lead the orders, and half of the orders favour
    them throughout: among hundreds of actions, uniform orders alone would never reach the few that matter.
    """

    def __init__(self, merits: Tensor, count: int, generator: torch.Generator) -> None:
        n_actions = len(merits)
        self._all: Tensor | None = None
        if n_actions < count.bit_length():
            self._all = (torch.arange(2**n_actions)[:, None] >> torch.arange(n_actions)) & 1 > 0
            return
        by_merit = merits.argsort(descending=True, stable=True)
        priorities = torch.empty(count, n_actions).exponential_(generator=generator)
        # Sorting these draws without replacement, with odds that fall with an action's rank.
        priorities[1::2] *= (by_merit.argsort() + _EQUAL_FAVOURITES) ** 2
        priorities[torch.arange(count), by_merit[torch.arange(count) % n_actions]] = -1
        self._orders = priorities.argsort(dim=1, stable=True)
        self._shares = torch.rand(count, 1, generator=generator, dtype=torch.float64)
        self._shares[: min(n_actions, count // 2)] = 0
        self._shares[-1] = 1

    def of(self, legal: Tensor, prices: Tensor, money_left: Tensor) -> Tensor:
        """[rows, candidates, actions] bool. A subset that a row cannot have is replaced by the empty one."""
        if self._all is not None:
            possible = (self._all <= legal[:, None]).all(2) & within(prices @ self._all.double().T, money_left[:, None])
            return self._all & possible[:, :, None]
        costs = prices * legal
        room = torch.minimum(money_left, costs.sum(1))
        wanted, spent = self._shares * room, torch.zeros(len(self._orders), len(legal), dtype=torch.float64)
        subsets = torch.zeros(len(self._orders) + 1, *legal.T.shape, dtype=torch.bool)
        candidates, costs_by_action = torch.arange(1, len(subsets)), costs.T.contiguous()
        for actions in self._orders.T:
            # Rounding up to a whole action lets every share reach one; the money left is still the limit.
            unfinished = within(spent, wanted)
            if not unfinished.any():
                break
            spent += costs_by_action.index_select(0, actions)
            subsets[candidates, actions] = unfinished & within(spent, room)
        return subsets.permute(2, 0, 1).contiguous() & legal[:, None]


def first_copies(sets: Tensor) -> Tensor:
    """[rows, sets]: for each of a row's `sets` [rows, sets, actions], the place of the first one that equals it."""
    packed = np.packbits(sets.numpy(), axis=2)
    words = np.pad(packed, ((0, 0), (0, 0), (0, -packed.shape[2] % 8))).view(np.int64).transpose(2, 0, 1)
    order = torch.tensor(np.lexsort(words))
    in_order = torch.tensor(words).gather(2, order.expand(words.shape))
    is_first = (in_order != in_order.roll(1, 2)).any(0)
    firsts = order.gather(1, (is_first * torch.arange(order.shape[1])).cummax(1).values)
    return torch.empty_like(order).scatter_(1, order, firsts)


def singles(marked: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's marked actions [rows, most marked] and the same as subsets of one. Short rows repeat their first."""
    counts = marked.sum(1, keepdim=True)
    actions = marked.byte().argsort(dim=1, descending=True, stable=True)[:, : max(1, int(counts.max()))]
    actions = actions.where(torch.arange(actions.shape[1]) < counts, actions[:, :1])
    return actions, actions[:, :, None] == torch.arange(marked.shape[1])
