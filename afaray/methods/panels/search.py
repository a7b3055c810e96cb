"""Finds the set of actions that predicts best within a limit: forward selection, then swaps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from afaray.methods.panels.scouting import LINEAR, TREES, Scout, Trial, top
from afaray.problem import Problem
from afaray.problem.budget import within

Order = tuple[int, ...]

_ONE_AT_A_TIME = 10
_PATIENCE = 3
_MOST_TO_SWAP = 12
# A learner that trails the other by this factor sits out the next round. On a long panel it then stays out.
_TRAILING = 1.04
# In standard errors: how clearly a change has to gain.
_CLEARLY = 0.5
# A share of the loss that is not worth buying a test for.
_TRIFLE = 0.001


def totals(problem: Problem, order: Sequence[int]) -> Tensor:
    """[len(order) + 1] float64: what a row has spent before and after each purchase."""
    nothing = torch.zeros(1, problem.n_actions, dtype=torch.bool)
    prices = problem.prices.along(nothing, torch.tensor([order], dtype=torch.int64))[0]
    return torch.nn.functional.pad(prices.cumsum(0), (1, 0))


def affordable(problem: Problem, wishes: Sequence[int], limit: float, start: Order = ()) -> Order:
    """`start`, and then each of `wishes` that still fits, after what the rules of the house put before it."""
    bought, spent = torch.zeros(problem.n_actions, dtype=torch.bool), float(totals(problem, start)[-1])
    bought[list(start)] = True
    for action in (*problem.rules.always, *wishes):
        if new := problem.rules.with_required([action], start)[len(start) :]:
            total = spent + float(problem.prices.along(bought[None], torch.tensor([new])).sum())
            if within(total, limit):
                bought[list(new)], spent, start = True, total, (*start, *new)
    return start


class Search:
    """Score tests name a few contenders for each place, and cross-validation decides between them."""

    def __init__(self, scout: Scout, limit: float, contenders: int) -> None:
        self._scout, self._problem, self._limit, self._contenders = scout, scout.problem, limit, contenders
        self._losses: dict[frozenset[int], float] = {}
        """Of every set that was tried."""
        self._learners: Sequence[str] = (TREES, LINEAR)
        self._always = affordable(self._problem, (), limit)

    def order(self, longest: float = math.inf) -> Order:
        """By gain for the price, for as long as that helps."""
        return self._best_start(self._forward(self._always, self._scout.usable, longest))

    def reordered(self, panel: Order) -> Order:
        """By gain for the price."""
        allowed = torch.zeros_like(self._scout.usable)
        allowed[list(panel)] = True
        order = affordable(self._problem, panel, self._limit, self._forward(self._always, allowed))
        # Discounts can make one order dearer than another.
        return order if len(order) == len(panel) else panel

    def filled_up(self, start: Order) -> Order:
        """`start`, and as many of the trees' favourites as the money left allows."""
        prices = self._problem.prices
        merits = self._scout.importance.where(self._scout.usable, 0) / prices.in_means(prices.full)
        return affordable(self._problem, top(merits, merits > 0, len(merits)), self._limit, start)

    def panel(self) -> Order:
        problem, usable, always = self._problem, self._scout.usable, self._always
        if not self._fitting(always, usable).any():
            return always
        found, leaders = [self.order()], self._learners
        # Cheap actions with small gains can use up the money that one good action needs.
        gains = self._scout.promise(always, self._trial(always))[0].where(self._fitting(always, usable), -torch.inf)
        if (best := int(gains.argmax())) not in found[0] and problem.prices.full[best] > problem.prices.full.min():
            found.append(self._best_start(self._forward(self._with(always, best), usable)))
        found.append(self.filled_up(always))
        self._learners = leaders if len(found[0]) > _ONE_AT_A_TIME else (TREES, LINEAR)
        panel = found[0]
        for rival in found[1:]:
            if self._trial(rival).gain_over(self._trial(panel), _CLEARLY) > 0:
                panel = rival
        self._follow(panel)
        return self._swapped(panel) if len(panel) <= _MOST_TO_SWAP else panel

    def _trial(self, order: Order) -> Trial:
        trial, key = self._scout.trial(order, self._learners), frozenset(order)
        self._losses[key] = min(trial.loss, self._losses.get(key, math.inf))
        return trial

    def _follow(self, order: Order) -> Trial:
        """Settles which learners judge the next round."""
        if len(order) <= _ONE_AT_A_TIME:
            self._learners = (TREES, LINEAR)
        trial = self._trial(order)
        self._learners = [name for name, loss in trial.by_learner.items() if loss <= _TRAILING * trial.loss]
        return trial

    def _with(self, order: Order, action: int) -> Order:
        return self._problem.rules.with_required([action], order)

    def _prices(self, order: Order) -> Tensor:
        """[actions]: what adding each costs, with all that it requires."""
        problem, bought = self._problem, torch.zeros(self._problem.n_actions, dtype=torch.bool)
        bought[list(order)] = True
        prices = problem.prices.given(bought).where(~bought, torch.inf)
        for action in {action for action, _ in problem.rules.requires} - set(order):
            prices[action] = totals(problem, self._with(order, action))[-1] - totals(problem, order)[-1]
        return prices

    def _fitting(self, order: Order, allowed: Tensor) -> Tensor:
        return allowed & within(totals(self._problem, order)[-1] + self._prices(order), self._limit)

    def _named(self, order: Order, trial: Trial, allowed: Tensor, count: int) -> list[int]:
        """The leaders by several measures, in turn."""
        fitting, prices = self._fitting(order, allowed), self._problem.prices.in_means(self._prices(order))
        alone, together = self._scout.promise(order, trial)
        measures = [alone / prices, together / prices, alone, self._scout.importance / prices]
        ranked = zip(*(top(measure, fitting, count) for measure in measures), strict=True)
        return list(dict.fromkeys(action for leaders in ranked for action in leaders))[:count]

    def _forward(self, order: Order, allowed: Tensor, longest: float = math.inf) -> Order:
        trial = best = self._follow(order)
        failures = 0
        while failures < _PATIENCE and len(order) < longest and self._fitting(order, allowed).any():
            if len(order) < _ONE_AT_A_TIME:
                order = self._with(order, self._next(order, trial, allowed))
            else:
                order = self._with_block(order, trial, allowed, len(order) * (1 + failures) // 4)
            trial = self._follow(order)
            best, failures = (trial, 0) if trial.loss < best.loss else (best, failures + 1)
        return order

    def _next(self, order: Order, trial: Trial, allowed: Tensor) -> int:
        rivals = {
            action: self._trial(self._with(order, action))
            for action in self._named(order, trial, allowed, self._contenders)
        }
        prices = self._problem.prices.in_means(self._prices(order))
        rates = {action: rival.gain_over(trial, _CLEARLY) / float(prices[action]) for action, rival in rivals.items()}
        if max(rates.values()) > 0:
            return max(rates, key=rates.__getitem__)
        # Where nothing gains by itself, the trees' favourite may be the first of a pair.
        return top(self._scout.importance / prices, self._fitting(order, allowed), 1)[0]

    def _with_block(self, order: Order, trial: Trial, allowed: Tensor, count: int) -> Order:
        """Several more at once, on the score test's word, each unlike the others."""
        rates = self._scout.promise(order, trial)[0] / self._problem.prices.in_means(self._prices(order))
        block = self._scout.unlike(rates, self._fitting(order, allowed), count)
        return affordable(self._problem, block, self._limit, order)

    def _best_start(self, order: Order) -> Order:
        starts = [order[:length] for length in range(len(order) + 1) if frozenset(order[:length]) in self._losses]
        least = min(self._losses[frozenset(start)] for start in starts)
        return next(start for start in starts if self._losses[frozenset(start)] <= (1 + _TRIFLE) * least)

    def _swapped(self, panel: Order) -> Order:
        """Each member, the dearest first, leaves if it is not missed, or gives way to something better."""
        trial = self._trial(panel)
        for member in sorted(panel, key=lambda action: -float(self._problem.prices.full[action])):
            rest = tuple(action for action in panel if action != member)
            # It stays if the rules of the house need it, or if the rest would lose its discount and cost too much.
            if affordable(self._problem, rest, self._limit) != rest or member in self._always:
                continue
            without, others = self._trial(rest), self._scout.usable.clone()
            others[member] = False
            if trial.gain_over(without, _CLEARLY / 2) <= _TRIFLE * trial.loss:
                panel, trial = rest, without
            for action in self._named(rest, without, others, math.ceil(self._contenders / 3)):
                if (rival := self._trial(self._with(rest, action))).gain_over(trial, _CLEARLY) > _TRIFLE * trial.loss:
                    panel, trial = self._with(rest, action), rival
        return panel
