"""A belief over outcomes, and how each action would divide it.

Purchases only ever rule outcomes out. So within one question a state is its support, the outcomes still possible,
whichever purchases led there.
"""

from dataclasses import dataclass

import numpy as np

from afaray.errors import InputError
from afaray.exact.losses import Loss, log_loss

# A state that takes this many cells to divide is about as slow as two small ones.
_CELLS_PER_STATE = 5000
# Rounding leaves about 1e-16 nats where there is no information.
_LEAST_INFORMATION = 1e-13


class Table:
    """The outcomes, with a number for each branch: an action together with one value that it can show."""

    def __init__(self, values: np.ndarray, labels: np.ndarray, n_classes: int) -> None:
        self.labels = labels
        self.n_classes = n_classes
        codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])
        widths = codes.max(0) + 1
        # Action a owns the branches from first_branch[a] up to first_branch[a + 1].
        self.first_branch = np.concatenate([[0], widths.cumsum()])
        self.action_of_branch = np.repeat(np.arange(len(widths)), widths)
        # [outcomes, actions]
        self.branch_of = codes + self.first_branch[:-1]

    def __str__(self) -> str:
        n_outcomes, n_actions = self.branch_of.shape
        return f"{n_outcomes:,} outcomes, {n_actions:,} actions and {self.n_classes:,} classes"

    def by_action(self, of_branch: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_branch, self.first_branch[:-1], dtype=float)

    def branches(self, action: int) -> range:
        return range(self.first_branch[action], self.first_branch[action + 1])

    def narrowed(self, support: np.ndarray, branch: int) -> np.ndarray:
        return support[self.branch_of[support, self.action_of_branch[branch]] == branch]


@dataclass(frozen=True, eq=False)
class Division:
    """One support, divided by every action at once. Masses are shares of the whole belief, not of the support."""

    table: Table
    support: np.ndarray
    classes: np.ndarray
    """[classes] masses"""
    branch_classes: np.ndarray
    """[branches, classes] masses"""
    branch_masses: np.ndarray
    """[branches]"""

    @property
    def mass(self) -> float:
        return float(self.classes.sum())

    def loss(self, loss: Loss) -> float:
        return float(loss(self.classes[None])[0])

    def information(self) -> np.ndarray:
        """[actions] I(y; x_a | support) in nats."""
        gains = (self.loss(log_loss) - self.table.by_action(log_loss(self.branch_classes))) / self.mass
        return np.where(gains > _LEAST_INFORMATION, gains, 0.0)


class Belief:
    """The weights that one question starts from. It counts the question's work, and ends it at `search_limit`."""

    def __init__(self, table: Table, weights: np.ndarray, search_limit: float) -> None:
        self.table = table
        self.weights = weights
        self.support = np.flatnonzero(weights).astype(np.int32)
        self._search_limit = search_limit
        self._work = 0.0

    def charge(self, states: float) -> None:
        self._work += states
        if self._work > self._search_limit:
            raise InputError(
                f"this problem is too large to enumerate: with {self.table}, the search needs more than "
                f"{self._search_limit:,.0f} states. Make the problem smaller, or raise search_limit."
            )

    def by_branch(self, support: np.ndarray, of_outcome: np.ndarray) -> np.ndarray:
        """[branches]: the sum of `of_outcome` over each branch's part of `support`."""
        branches = self.table.branch_of[support]
        amounts = of_outcome[support].repeat(branches.shape[1])
        return np.bincount(branches.ravel(), amounts, len(self.table.action_of_branch))

    def divide(self, support: np.ndarray) -> Division:
        table, labels, weights = self.table, self.table.labels[support], self.weights[support]
        cells = table.branch_of[support] * table.n_classes + labels[:, None]
        n_cells = len(table.action_of_branch) * table.n_classes
        masses = np.bincount(cells.ravel(), weights.repeat(cells.shape[1]), n_cells).reshape(-1, table.n_classes)
        return Division(table, support, np.bincount(labels, weights, table.n_classes), masses, masses.sum(1))

    def visit(self, support: np.ndarray) -> Division:
        """`divide`, counted as work."""
        table = self.table
        cells = len(support) * table.branch_of.shape[1] + len(table.action_of_branch) * table.n_classes
        self.charge(1 + cells / _CELLS_PER_STATE)
        return self.divide(support)

    def irreducible(self, loss: Loss, available: np.ndarray) -> np.ndarray:
        """[outcomes]: each outcome's share of the loss that is left when all `available` [actions] are bought."""
        table, weights = self.table, self.weights[self.support]
        seen = table.branch_of[self.support] * available
        groups = np.unique(seen, axis=0, return_inverse=True)[1].ravel()
        masses = np.zeros((groups.max() + 1, table.n_classes))
        np.add.at(masses, (groups, table.labels[self.support]), weights)
        shares = np.zeros_like(self.weights)
        shares[self.support] = loss(masses)[groups] * (weights / masses.sum(1)[groups])
        return shares
