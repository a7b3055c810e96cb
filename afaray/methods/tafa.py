"""TAFA: Huang, Dinh and Oliva, "Information Templates: A New Paradigm for Intelligent Active Feature Acquisition"."""

import math
from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier
from afaray.methods.shared.distinct import distinct_rows
from afaray.methods.shared.horizon import near_horizon
from afaray.methods.shared.neighbours import search_among
from afaray.methods.shared.risk import validation_risk
from afaray.methods.state import State
from afaray.models.classifier import MaskedClassifier
from afaray.models.subset_losses import SubsetLosses
from afaray.problem import STOP, Observation, Policy, Rows
from afaray.problem.budget import within
from afaray.problem.task import BOTH_TASKS

_SEARCH_ROWS = 1024
_KEPT_ROWS = 16_384
_ROWS_PER_PASS = 256
_CELLS_PER_PASS = 1 << 22
_EQUAL_FAVOURITES = 8
_NEVER = 1e30


@torch.no_grad()
def losses_of(classifier: MaskedClassifier, rows: Rows, templates: Tensor) -> Tensor:
    """[rows, templates]: the loss of each row on what it has of each of `templates` [templates, actions]."""
    losses, groups = SubsetLosses(classifier), torch.zeros(len(templates), dtype=torch.int64)
    scores = classifier.encoder.scores(rows.values)
    parts = [part[None] for part in torch.arange(len(rows)).split(_ROWS_PER_PASS)]
    return torch.cat(
        [losses(scores[part], rows.labels[part], rows.available[part], groups, templates).T for part in parts]
    )


def greedy_library(costs: Tensor, size: int) -> Tensor:
    """The candidates that in turn most lower the mean over rows of the least of `costs` [rows, candidates]."""
    chosen: list[int] = []
    least = torch.full((len(costs), 1), torch.inf)
    while len(chosen) < size:
        best = int(costs.minimum(least).sum(0).argmin())
        if not (costs[:, best, None] < least).any():
            break
        chosen.append(best)
        least = least.minimum(costs[:, best, None])
    return torch.tensor(chosen)


class Search:
    """Rounds of greedy choice among the library so far, its mutations and random templates."""

    def __init__(self, context: TrainingContext, settings: "Tafa.Settings") -> None:
        self._context, self._settings, problem = context, settings, context.problem
        self._prices, self._alpha = problem.prices, (context.budget.alpha or 0) * problem.prices.mean
        self._limit = min(problem.limit(near_horizon(problem, context.budget)), problem.prices.total)
        self._actions = torch.arange(problem.n_actions)
        rows, nothing = self._sample(), torch.zeros(1, problem.n_actions, dtype=torch.bool)
        alone = [self._losses(self._only(some), rows).mean(0) for some in self._actions.split(_ROWS_PER_PASS)]
        # The fall in loss per unit of cost that each action brings alone.
        self.merits = (self._losses(nothing, rows).mean() - torch.cat(alone)) / self._prices.in_means(self._prices.full)
        self._usable = context.train.available.any(0) & within(self._prices.full, self._limit)

    def library(self, shares_an_action: bool) -> Tensor:
        """[templates, actions]"""
        settings, first = self._settings, torch.zeros_like(self._usable)
        by_merit = self.merits.argsort(descending=True, stable=True)
        odds = (by_merit.argsort() + _EQUAL_FAVOURITES) ** -2.0
        library = self._only(by_merit[: settings.templates]) & self._usable
        for number in range(settings.rounds):
            candidates, prices = self._candidates(library, first, odds / odds.sum())
            costs = self._losses(candidates, self._sample()) + self._alpha * prices
            chosen = greedy_library(costs, settings.templates)
            library = candidates[chosen]
            uses = library[costs[:, chosen].argmin(1)].float().mean(0)
            odds = uses + uses.mean() / 4 + 1e-6
            if shares_an_action and number + 1 == settings.rounds // 2:
                first = self._only(uses.argmax()) & self._usable
        return library

    def _candidates(self, library: Tensor, first: Tensor, odds: Tensor) -> tuple[Tensor, Tensor]:
        """Distinct templates that hold `first` and fit the budget, and their prices in means."""
        generator, count = self._context.generator, self._settings.candidates
        # The library stays as it is. A mutation drops an action, adds one or does both. A quarter have no parent.
        parents = library[torch.arange(len(library) + count) % len(library)]
        parents[len(parents) - count // 4 :] = False
        change = torch.randint(3, (len(parents), 1), generator=generator)
        is_new = torch.arange(len(parents))[:, None] >= len(library)
        dropped = self._only((torch.rand(parents.shape, generator=generator) * (parents & ~first)).argmax(1))
        kept = parents & ~(dropped & is_new & (change > 0)) | first
        # A template is the start of an order: the first action, the others that it keeps, and the rest by the odds.
        waits = (torch.empty(parents.shape).exponential_(generator=generator) / odds).where(~parents, _NEVER)
        orders = waits.where(~kept, -1.0 - first.float()).where(self._usable, torch.inf).argsort(dim=1, stable=True)
        prices = self._prices.along(torch.zeros_like(kept), orders)
        taken = within(prices.cumsum(1), self._limit) & self._usable[orders]
        if self._context.budget.soft:
            mutated = kept.sum(1, keepdim=True) + (is_new & (change < 2))
            fresh = (taken.sum(1, keepdim=True) + 1) ** torch.rand(change.shape, generator=generator)
            taken &= self._actions < mutated.where(parents.any(1, keepdim=True), fresh.long())
        templates = torch.zeros_like(taken).scatter(1, orders, taken)
        distinct, _ = distinct_rows(templates)
        return templates[distinct], self._prices.in_means((prices * taken).sum(1))[distinct]

    def _only(self, actions: Tensor) -> Tensor:
        return actions[..., None] == self._actions

    def _sample(self) -> Rows:
        train = self._context.train
        return train.take(torch.randperm(len(train), generator=self._context.generator)[:_SEARCH_ROWS])

    def _losses(self, templates: Tensor, rows: Rows) -> Tensor:
        return losses_of(self._context.classifier, rows, templates)


class KeptRows(Pretraining):
    """The rows among which neighbours are sought, stored once for all budgets and alphas."""

    name = "kept_rows"

    def train(self, context: TrainingContext) -> State:
        rows = context.train.first(_KEPT_ROWS)
        return {"values": rows.values, "labels": rows.labels, "available": rows.available}


class TafaPolicy:
    """Buys towards the template whose loss on the nearest training rows, plus alpha times what it lacks, is least."""

    def __init__(self, context: PolicyContext, neighbours: int | None) -> None:
        state, self._prices, self._classifier = context.state, context.problem.prices, context.classifier
        self._alpha = None if context.budget.alpha is None else context.budget.alpha * self._prices.mean
        self._templates, self._losses = state["templates"].float(), state["losses"]
        self._preference = state["merits"].argsort(stable=True).argsort() / len(state["merits"])
        rows = context.pretrained[KeptRows.name]
        encoder, self._labels, self._available = self._classifier.encoder, rows["labels"], rows["available"]
        self._scores = encoder.scores(rows["values"])
        self._neighbours = neighbours or round(math.sqrt(len(self._labels)))
        self._search = search_among(encoder, self._scores, self._available, context.shards)
        self._subset_losses = SubsetLosses(self._classifier)
        self._first_loss, self._mean_losses = state["first_loss"], self._losses.mean(0)

    def act(self, observation: Observation) -> Tensor:
        now, losses = self.expected_losses(observation)
        prices = self._prices.in_means(observation.prices)
        lacking = (prices * ~observation.bought) @ self._templates.T
        payable = ((prices * observation.legal) @ self._templates.T).minimum(
            self._prices.in_means(observation.money_left)[:, None]
        )
        # A template that cannot be completed counts for the share of it that can be had.
        objective = now.lerp(losses, (payable / lacking).nan_to_num(1.0)) + (self._alpha or 0) * payable
        open_ones = objective.where(payable > 0, torch.inf)
        best = self._templates[open_ones.argmin(1)] * (payable > 0).any(1, keepdim=True)
        # Within it, first buy what the most of its rivals need too, which keeps the choice open.
        rivals = open_ones <= open_ones.sort(1).values[:, len(self._templates) // 4, None]
        votes = (rivals * len(self._templates) + 1.0) @ self._templates
        actions = observation.best(best * (votes + 1) + self._preference)
        if self._alpha is None:
            return actions
        held = objective.where(lacking == 0, torch.inf).amin(1)
        return actions.where(open_ones.amin(1) < held.minimum(now[:, 0]), STOP)

    def expected_losses(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """The neighbours' mean loss on what a row holds [rows, 1], and on each template [rows, templates]."""
        encoder, informed = self._classifier.encoder, observation.mask.any(1)
        # All rows are equally near a state in which nothing is known.
        now, losses = self._first_loss.repeat(len(observation), 1), self._mean_losses.repeat(len(observation), 1)
        if informed.any():
            scores, bought = encoder.scores(observation.values[informed]), observation.bought[informed]
            nearest = self._search.nearest(scores, encoder.spread(bought), self._neighbours)
            now[informed] = self._loss_on(nearest, bought)
            losses[informed] = functional.embedding_bag(nearest, self._losses)
        return now, losses

    def _loss_on(self, neighbours: Tensor, subsets: Tensor) -> Tensor:
        size, losses = max(1, _CELLS_PER_PASS // (neighbours.shape[1] * self._classifier.encoder.n_inputs)), []
        for rows, held in zip(neighbours.split(size), subsets.split(size), strict=True):
            parts = self._scores[rows], self._labels[rows], self._available[rows]
            losses.append(self._subset_losses(*parts, torch.arange(len(rows)), held).mean(1, keepdim=True))
        return torch.cat(losses)


class Tafa(Method):
    """Learns a small library of sets of actions, and for each row buys towards the one that suits it.

    This is the paper's greedy search with its nearest-neighbour policy, without the second version's continuous
    relaxation and distilled trees. Other deviations: the predictor is the shared network, and is not refitted to the
    templates; a mutation may add an action as well as drop one; the first action, which all templates hold, is the one
    most used halfway through the search; within a template, what its best rivals also hold is bought first; it also
    stops if no template promises more than what the row already holds; each round of the search reads 1,024 rows, and
    neighbours are sought among at most 16,384. The paper has no hard budgets, blocked actions or known columns. Here
    templates fit the budget, or else the horizon; one that a row cannot complete counts for the share that it can pay;
    and where columns are known, validation rows decide whether the templates need a first action at all.
    """

    name = "tafa"
    family = "planning"
    tasks = BOTH_TASKS
    sharding = "rollouts"
    carries_rows = True
    citation = """
@misc{huang2025information,
  title = {Information Templates: A New Paradigm for Intelligent Active Feature Acquisition},
  author = {Huang, Hung-Tien and Dinh, Dzung and Oliva, Junier B.},
  year = {2025},
  eprint = {2508.18380},
  archiveprefix = {arXiv},
}
"""
    grids = {"default": {"neighbours": [None, 10, 100], "templates": [64, 16]}}

    class PolicySettings(Method.PolicySettings):
        neighbours: int | None = Field(None, ge=1)
        """Training rows that estimate a template's loss. By default the root of their number, at most 128."""

    class Settings(PolicySettings):
        templates: int = Field(64, ge=1)
        """The most templates in the library."""
        candidates: int = Field(256, ge=4)
        """New templates in a round of the search."""
        rounds: int = Field(8, ge=1)
        """Rounds of the search."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return SharedClassifier(), KeptRows()

    def train(self, context: TrainingContext) -> State:
        problem, search = context.problem, Search(context, self.settings)
        state = self._state(context, search, shares_an_action=True)
        if (problem.unmasker.action_of_column < problem.n_actions).all():
            return state

        def risk(state: State) -> float:
            trial = PolicyContext(problem, context.budget, context.seed, context.pretrained, context.shards, state)
            return validation_risk(context, TafaPolicy(trial, None))

        # The shared action gives the neighbours something to go by. Known columns may do that for nothing.
        return min(state, self._state(context, search, shares_an_action=False), key=risk)

    def _state(self, context: TrainingContext, search: Search, shares_an_action: bool) -> State:
        templates, rows = search.library(shares_an_action), context.train.first(_KEPT_ROWS)
        return {
            "templates": templates,
            "losses": losses_of(context.classifier, rows, templates),
            "first_loss": losses_of(context.classifier, rows, torch.zeros_like(templates[:1])).mean(0),
            "merits": search.merits,
        }

    def policy(self, context: PolicyContext) -> Policy:
        return TafaPolicy(context, self.settings.neighbours)
