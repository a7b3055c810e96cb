"""The Bellman recursion of Definition 3.38, by branch and bound.

Supports alone are too many: noiseless CUBE-NM with 5 contexts has hundreds of millions. So an action is dropped as soon
as a lower bound shows that it cannot beat the best one so far. The answers stay exact.
"""

import math

import numpy as np

from afaray.exact.belief import Belief, Division
from afaray.exact.losses import Loss

# Relative. Actions this close to the best are tied with it.
TIE = 1e-11
# Relative, and far below TIE. Without it rounding alone would keep the search going after a perfect action.
_ROUNDING = 1e-14
# The work of looking a state up, in states.
LOOKUP = 0.05


class Search:
    """Minimises the expected penalty, loss plus alpha times cost. Penalties are weighted by their support's mass.

    `steps` and `money` are what is left of each, and may be infinite. Bought actions need no record: they no longer
    divide the support, and an action that does not divide it is never worth buying.
    """

    def __init__(self, belief: Belief, prices: np.ndarray, available: np.ndarray, alpha: float, loss: Loss) -> None:
        self.belief = belief
        self.prices = prices
        self.available = available
        self.alpha = alpha
        self.loss = loss
        self.irreducible = belief.irreducible(loss, available)
        # Each state's penalty, and whether that is exact or only a lower bound.
        self._known: dict[tuple[bytes, float, float], tuple[float, bool]] = {}

    def least(self, support: np.ndarray, steps: float, money: float, cutoff: float = math.inf) -> float:
        """The least penalty if that is below `cutoff`; otherwise a lower bound on it, no less than `cutoff`."""
        self.belief.charge(LOOKUP)
        key = (support.tobytes(), steps, money)
        penalty, exact = self._known.get(key, (0.0, False))
        if not exact and penalty < cutoff:
            penalty = Choice(self, self.belief.visit(support), steps, money).least(cutoff)
            self._known[key] = (penalty, penalty < cutoff)
        return penalty


class Choice:
    """The decision at one state of a search."""

    def __init__(self, search: Search, division: Division, steps: float, money: float) -> None:
        self._search, self._division, self._steps, self._money = search, division, steps, money
        table, prices = division.table, search.prices
        self.stop_penalty = division.loss(search.loss)
        divides = table.by_action(division.branch_masses > 0) > 1
        self._useful = np.flatnonzero(divides & search.available & (prices <= money) & (steps > 0))
        self._fees = search.alpha * division.mass * prices

        # Each branch either stops, or pays at least the cheapest price and keeps at least its irreducible loss.
        self._branch_stops = self._branch_bounds = search.loss(division.branch_classes)
        if steps > 1 and len(self._useful):
            cheapest = prices[self._useful].min()
            going_on = search.belief.by_branch(division.support, search.irreducible)
            going_on += search.alpha * cheapest * division.branch_masses
            can_go_on = (cheapest <= money - prices)[table.action_of_branch]
            self._branch_bounds = np.where(can_go_on, np.minimum(self._branch_stops, going_on), self._branch_stops)
        self._bounds = self._fees + table.by_action(self._branch_bounds)

    def least(self, cutoff: float = math.inf) -> float:
        """As `Search.least`."""
        useful = self._useful
        buy_and_stop = self._fees + self._division.table.by_action(self._branch_stops)
        best = min(self.stop_penalty, float(buy_and_stop[useful].min(initial=math.inf)))
        hopeful = self._bounds[useful] < min(best, cutoff)
        best = min(best, float(self._bounds[useful[~hopeful]].min(initial=math.inf)))
        for action in self._promising_first(useful[hopeful]):
            best = min(best, self.penalty(action, min(best, cutoff)))
        return best

    def penalty(self, action: int, cutoff: float = math.inf) -> float:
        """As `Search.least`, for one who buys `action` now."""
        division, search = self._division, self._search
        total = float(self._bounds[action])
        if total >= cutoff * (1 - _ROUNDING):
            return max(total, cutoff)
        unsettled = [b for b in division.table.branches(action) if self._branch_bounds[b] < self._branch_stops[b]]
        # Light branches are quick to solve, and tighten the cutoff for the heavy ones.
        for branch in sorted(unsettled, key=lambda branch: division.branch_masses[branch]):
            total -= self._branch_bounds[branch]
            room = cutoff - total
            support = division.table.narrowed(division.support, branch)
            penalty = search.least(support, self._steps - 1, self._money - search.prices[action], room)
            total += penalty
            if penalty >= room:
                return max(total, cutoff)
        return total

    def best(self, actions: list[int]) -> tuple[list[int], bool]:
        """Which of `actions` are optimal, and whether stopping is."""
        cutoff = max(self.least() * (1 + TIE), np.finfo(float).tiny)
        return [action for action in actions if self.penalty(action, cutoff) < cutoff], self.stop_penalty < cutoff

    def _promising_first(self, actions: np.ndarray) -> list[int]:
        """By the entropy of the answer per unit price. Unlike information on the label, this also finds a context."""
        if len(actions) < 2:
            return actions.tolist()
        shares = self._division.branch_masses / self._division.mass
        entropies = self._division.table.by_action(-shares * np.log(np.where(shares > 0, shares, 1)))
        return actions[np.argsort(-entropies[actions] / self._search.prices[actions], kind="stable")].tolist()
