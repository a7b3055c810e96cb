"""Policies that buy until the label is certain (Theorem 4.1), and what they spend."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afaray.errors import InputError
from afaray.exact.belief import Belief, Division
from afaray.exact.losses import infinite_unless_certain
from afaray.exact.search import LOOKUP, Choice, Search

# Relative. Wider than the search's, because information is a difference of entropies and so rounds worse.
_TIE = 1e-9

# From a state and its unbought actions to those that a policy chooses among, uniformly.
Chooser = Callable[[Division, np.ndarray], list[int]]


class CostSummary(NamedTuple):
    """What a policy spends. `best` and `worst` range over all outcomes and all ways to break ties."""

    expected: float
    best: float
    worst: float


def greedy_actions(division: Division, prices: np.ndarray, actions: np.ndarray) -> list[int]:
    """Those of `actions` with the most information per unit price (Eq. 4.1)."""
    scores = division.information()[actions] / prices[actions]
    return actions[scores >= scores.max() * (1 - _TIE)].tolist()


def cost_to_certainty(belief: Belief, prices: np.ndarray, available: np.ndarray, *, greedy: bool) -> CostSummary:
    search = Search(belief, prices, available, alpha=1.0, loss=infinite_unless_certain)
    if search.irreducible.any():
        raise InputError(
            "no policy can make the label certain: some outcomes of different classes agree on every action that "
            "can be bought."
        )

    def choose(division: Division, unbought: np.ndarray) -> list[int]:
        if greedy:
            return greedy_actions(division, prices, unbought)
        return Choice(search, division, math.inf, math.inf).best(unbought.tolist())[0]

    return _Walk(belief, prices, choose).costs(belief.support, np.flatnonzero(available))


class _Walk:
    """Follows a policy down every branch and every tie."""

    def __init__(self, belief: Belief, prices: np.ndarray, choose: Chooser) -> None:
        self._belief = belief
        self._prices = prices
        self._choose = choose
        self._known: dict[tuple[bytes, bytes], CostSummary] = {}

    def costs(self, support: np.ndarray, unbought: np.ndarray) -> CostSummary:
        self._belief.charge(2 * LOOKUP)
        labels = self._belief.table.labels[support]
        if (labels == labels[0]).all():
            return CostSummary(0.0, 0.0, 0.0)
        # When nothing is informative, greedy may also buy an action that is constant on the support. Such actions
        # differ only in price, and the support fixes all the others.
        key = (support.tobytes(), np.sort(self._prices[unbought]).tobytes())
        if key not in self._known:
            division = self._belief.visit(support)
            tied = [self._buying(action, division, unbought) for action in self._choose(division, unbought)]
            self._known[key] = _mixture(tied, [1 / len(tied)] * len(tied))
        return self._known[key]

    def _buying(self, action: int, division: Division, unbought: np.ndarray) -> CostSummary:
        table, left, mass = division.table, unbought[unbought != action], division.mass
        branches = [branch for branch in table.branches(action) if division.branch_masses[branch] > 0]
        later = _mixture(
            [self.costs(table.narrowed(division.support, branch), left) for branch in branches],
            [float(division.branch_masses[branch]) / mass for branch in branches],
        )
        return CostSummary(*(float(self._prices[action]) + cost for cost in later))


def _mixture(parts: list[CostSummary], chances: list[float]) -> CostSummary:
    return CostSummary(
        sum(chance * part.expected for chance, part in zip(chances, parts, strict=True)),
        min(part.best for part in parts),
        max(part.worst for part in parts),
    )
