"""The questions that can be asked at one state of a finite problem."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from afaray.errors import InputError, unknown
from afaray.exact import certainty, inputs
from afaray.exact.belief import Belief, Division, Table
from afaray.exact.losses import Loss
from afaray.exact.search import Choice, Search

# As in afaray.problem. Importing it would load torch.
STOP = -1
_POLICIES = ("optimal", "greedy")


@dataclass(frozen=True, eq=False)
class Terms:
    """What all states of one problem share."""

    table: Table
    prices: np.ndarray
    alpha: float
    loss: Loss
    search_limit: float


class State:
    """A belief, the actions still to be had, and the money left. Get one from `FiniteProblem.state`.

    `steps` is the k of Definition 3.38, the most purchases still allowed; None means no limit. Values are rewards:
    minus the loss of the Bayes prediction, minus alpha times the price of what is bought from here on.
    """

    def __init__(
        self, terms: Terms, weights: np.ndarray, bought: tuple[int, ...], blocked: tuple[int, ...], money: float
    ) -> None:
        if both := sorted({*bought} & {*blocked}):
            raise InputError(f"impossible state: action {both[0]} is both seen and blocked.")
        self._terms = terms
        self._weights = weights
        self._bought = bought
        self._money = money
        self._available = np.ones(len(terms.prices), dtype=bool)
        self._available[[*bought, *blocked]] = False
        self._legal = np.flatnonzero(self._available & (terms.prices <= money))

    def probability(self) -> float:
        """The probability of the seen values; in the training problem, of them and the mask together."""
        return float(self._weights.sum())

    def belief(self) -> np.ndarray:
        """[outcomes]: the probability of each outcome, given this state."""
        return self._weights / self._weights.sum()

    def with_blocked(self, actions: Collection[int]) -> "State":
        """The same belief, with exactly `actions` blocked. Proposition 4.3 compares such states."""
        blocked = inputs.actions("blocked", actions, len(self._available))
        return State(self._terms, self._weights, self._bought, blocked, self._money)

    def value(self, steps: int | None = None) -> float:
        """The value of playing as well as possible from here (V_k)."""
        return _reward(self._choice(steps).least())

    def action_values(self, steps: int | None = None) -> dict[int, float]:
        """The value of STOP, and of each legal action followed by the best play (Q_k)."""
        choice = self._choice(steps)
        purchases = {action: _reward(choice.penalty(action)) for action in self._purchases(steps)}
        return {STOP: _reward(choice.stop_penalty), **purchases}

    def optimal_policy(self, steps: int | None = None) -> dict[int, float]:
        """Equal probabilities for the actions of highest Q_k, among which may be STOP."""
        purchases, stop = self._choice(steps).best(self._purchases(steps))
        return _uniform([STOP, *purchases] if stop else purchases)

    def information(self) -> dict[int, float]:
        """Each legal action's mutual information with the class, given this state, in nats."""
        return dict(zip(self._legal.tolist(), self._division().information()[self._legal].tolist(), strict=True))

    def greedy_policy(self) -> dict[int, float]:
        """Equal probabilities for the legal actions with the most information per unit price (Eq. 4.1).

        It stops only when nothing is legal.
        """
        if not len(self._legal):
            return {STOP: 1.0}
        return _uniform(certainty.greedy_actions(self._division(), self._terms.prices, self._legal))

    def cost_to_certainty(self, policy: str) -> certainty.CostSummary:
        """What the "optimal" or the "greedy" policy spends from here until the label is certain (Theorem 4.1).

        Here the optimal policy is the one of least expected cost. The budget, alpha and the loss play no part.
        """
        if policy not in _POLICIES:
            raise InputError(unknown("policy", policy, _POLICIES))
        belief = self._new_belief()
        return certainty.cost_to_certainty(belief, self._terms.prices, self._available, greedy=policy == "greedy")

    def _new_belief(self) -> Belief:
        """Questions share nothing, so whether one is refused never depends on those before it."""
        return Belief(self._terms.table, self.belief(), self._terms.search_limit)

    def _division(self) -> Division:
        belief = self._new_belief()
        return belief.divide(belief.support)

    def _choice(self, steps: int | None) -> Choice:
        terms = self._terms
        search = Search(self._new_belief(), terms.prices, self._available, terms.alpha, terms.loss)
        return Choice(search, self._division(), inputs.steps(steps), self._money)

    def _purchases(self, steps: int | None) -> list[int]:
        return [] if steps == 0 else self._legal.tolist()


def _reward(penalty: float) -> float:
    # Unlike a minus sign, this never gives -0.0.
    return 0.0 - float(penalty)


def _uniform(actions: list[int]) -> dict[int, float]:
    return dict.fromkeys(actions, 1 / len(actions))
