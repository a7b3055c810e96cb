"""A tree while it is being made: its thresholds are rounded, and what changes nothing is cut away."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from afaray.methods.tree.lessons import Lessons
from afaray.methods.tree.nodes import LEAF, NO, NO_RESULT, YES, Nodes
from afaray.methods.tree.questions import FEWEST_ROWS, Question, round_numbers, roundest
from afaray.methods.tree.stakes import Stakes
from afaray.methods.tree.till import Order, Till
from afaray.problem import STOP, Problem
from afaray.problem.decisions import Decision

PRIOR_ROWS = 1.0
# A rounder threshold may cost this many standard errors of what moving it changes, and half a leaf's allowance.
_ROUNDING_ERRORS = 0.5


@dataclass(eq=False)
class Branch:
    chances: np.ndarray
    orders: Order = ()
    waits: bool = False
    question: Question | None = None
    children: list["Branch"] = field(default_factory=list)
    """After yes and after no."""

    def __iter__(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child

    @property
    def shape(self) -> tuple[object, ...]:
        """Equal for trees that act alike."""
        return tuple((each.orders, each.question) for each in self)


def chances_of(counts: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A node's probabilities lean on those of the node `above`, so that none is 0."""
    return (counts + PRIOR_ROWS * above) / (counts.sum() + PRIOR_ROWS)


class Finisher:
    def __init__(self, problem: Problem, lessons: Lessons, stakes: Stakes, till: Till) -> None:
        self._problem, self._lessons, self._stakes, self._till = problem, lessons, stakes, till
        self._sizes, self._all = lessons.targets.sum(1), np.arange(len(lessons.targets))

    def finish(self, tree: Branch, rate: float) -> tuple[float, float]:
        """Changes `tree`, and returns its loss and its cost for each case."""
        self._place_thresholds(tree, self._all, (), rate)
        self._count(tree, self._all, self._lessons.shares)
        self._prune(tree)
        cost = self._outlay(tree, self._all, ())[1].sum()
        return self._count(tree, self._all, self._lessons.shares) / self._sizes.sum(), cost / self._sizes.sum()

    def nodes(self, tree: Branch) -> Nodes:
        branches, problem = list(tree), self._problem
        n_nodes, numbers = len(branches), {branch: number for number, branch in enumerate(branches)}
        asked = [int(self._lessons.columns[each.question.column]) if each.question else LEAF for each in branches]
        n_levels = max([1, *(len(problem.categories[column] or ()) for column in asked if column != LEAF)])
        orders = torch.full((n_nodes, max(1, *(len(each.orders) for each in branches))), STOP)
        thresholds, members = torch.zeros(n_nodes), torch.zeros(n_nodes, n_levels, dtype=torch.bool)
        children = torch.arange(n_nodes)[:, None].repeat(1, 3)
        for number, branch in enumerate(branches):
            orders[number, : len(branch.orders)] = torch.tensor(branch.orders, dtype=torch.int64)
            if question := branch.question:
                ways = [*(numbers[child] for child in branch.children), number]
                children[number] = torch.tensor([ways[YES], ways[NO], ways[question.no_result]])
                thresholds[number], members[number, list(question.members)] = question.threshold, True
        waits, chances = torch.tensor([each.waits for each in branches]), np.stack([each.chances for each in branches])
        return Nodes(orders, waits, torch.tensor(asked), thresholds, members, children, torch.tensor(chances).float())

    def _ways(self, branch: Branch, rows: np.ndarray) -> np.ndarray:
        if branch.question is None:
            return np.full(len(rows), NO_RESULT)
        return branch.question.answers(self._lessons.values[rows, branch.question.column])

    def _outlay(self, branch: Branch, rows: np.ndarray, held: Order) -> np.ndarray:
        """[2, rows]: what each would lose and pay from here on."""
        ways, outlay = self._ways(branch, rows), np.zeros((2, len(rows)))
        outlay[0] = self._lessons.targets[rows] @ self._stakes.charges(branch.chances)
        for way, child in enumerate(branch.children):
            outlay[:, ways == way] = self._outlay(child, rows[ways == way], held + branch.orders)
        if branch.orders:
            payable = self._lessons.payable[rows[:, None], branch.orders]
            outlay[1] += self._sizes[rows] * (payable @ self._till.bill(held, branch.orders))
        return outlay

    def _count(self, branch: Branch, rows: np.ndarray, above: np.ndarray) -> float:
        """Sets the probabilities from the rows that arrive, and returns the loss."""
        targets, ways = self._lessons.targets[rows], self._ways(branch, rows)
        branch.chances = chances_of(targets.sum(0), above)
        if not branch.children:
            return self._stakes.loss(targets.sum(0), branch.chances)
        loss = targets[ways == NO_RESULT].sum(0) @ self._stakes.charges(branch.chances)
        return loss + sum(
            self._count(each, rows[ways == way], branch.chances) for way, each in enumerate(branch.children)
        )

    def _place_thresholds(self, branch: Branch, rows: np.ndarray, held: Order, rate: float) -> None:
        """Each where it best serves the branches below it, which the search did not know when it chose it."""
        if (question := branch.question) is None:
            return
        held, values = held + branch.orders, self._lessons.values[rows, question.column]
        order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
        if not question.members:
            after_yes, after_no = (
                np.array([1, rate]) @ self._outlay(each, rows[order], held) for each in branch.children
            )
            threshold = _threshold(values[order], after_yes - after_no, question.threshold, self._stakes.per_leaf / 2)
            branch.question = question._replace(threshold=threshold)
        ways = self._ways(branch, rows)
        for way, child in enumerate(branch.children):
            self._place_thresholds(child, rows[ways == way], held, rate)

    def _prune(self, branch: Branch) -> None:
        """Drops the questions after which the decision is the same, and the tests that no question needs."""
        problem, rules, first = self._problem, self._problem.rules, self._till.first
        for child in branch.children:
            self._prune(child)
        chances = torch.tensor(np.stack([each.chances for each in branch])).float()
        # `stop_when` would end the case here, before the order.
        settled = rules.band and not rules.band.holds(chances[0, problem.positive].double())
        if (settled and set(branch.orders) - set(first)) or self._decide_alike(branch, chances):
            branch.question, branch.waits, branch.children = None, False, []
        asked = [self._till.owners[self._lessons.columns[each.question.column]] for each in branch if each.question]
        needed = self._till.orders((), [*first, *map(int, asked)])
        branch.orders = tuple(
            order for order in branch.orders if order in needed or (asked and self._till.opens_a_bargain(order))
        )

    def _decide_alike(self, branch: Branch, chances: torch.Tensor) -> bool:
        problem = self._problem
        if problem.rules.floor or (problem.metric == "f1_macro" and not problem.rules.band):  # settled later
            return len(np.unique([self._stakes.charges(each.chances) for each in branch], axis=0)) == 1
        return len(Decision().of(problem, chances).unique()) == 1


def _threshold(values: np.ndarray, regrets: np.ndarray, present: float, slack: float) -> float:
    """The roundest that does about as well as the best. `values` are sorted; `regrets` is each one's cost of yes."""
    totals, squares = (np.append(0, each.cumsum()) for each in (regrets, regrets**2))
    counts = np.flatnonzero(values[1:] > values[:-1]) + 1
    counts = counts[(counts >= FEWEST_ROWS) & (counts <= len(values) - FEWEST_ROWS)]
    if not len(counts):
        return present
    best = counts[totals[counts].argmin()]
    exact = roundest(values[best - 1], values[best])
    numbers = np.vstack([round_numbers(exact, float(values[-1]) - float(values[0])), np.full(2, exact, np.float32)])
    moved = values.searchsorted(numbers, "right")
    losses = totals[moved] - totals[best]
    allowed = slack + _ROUNDING_ERRORS * np.sqrt(np.abs(squares[moved] - squares[best]))
    losses = np.where((losses <= allowed) & np.isin(moved, counts), losses, np.inf)
    grid = np.isfinite(losses).any(1).argmax()
    return float(numbers[grid, losses[grid].argmin()])
