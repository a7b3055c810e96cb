"""A tree as linked branches, which can be cut."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from afaray.methods.tree.nodes import LEAF, NO, YES, Nodes
from afaray.methods.tree.questions import Question
from afaray.methods.tree.till import Order, Till
from afaray.problem import STOP, Problem
from afaray.problem.decisions import Decision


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
    def shape(self) -> Hashable:
        """Equal for trees that act alike."""
        return tuple((each.orders, each.question) for each in self)

    @staticmethod
    def of(nodes: Nodes, node: int = 0) -> "Branch":
        orders = nodes.orders_at(node)
        branch = Branch(np.array(nodes.probabilities[node].tolist()), orders, bool(nodes.waits[node]))
        if nodes.columns[node] != LEAF:
            yes, no, no_result = nodes.children[node].tolist()
            members, way = tuple(nodes.members[node].nonzero()[:, 0].tolist()), [yes, no, node].index(no_result)
            branch.question = Question(int(nodes.columns[node]), float(nodes.thresholds[node]), members, way)
            branch.children = [Branch.of(nodes, yes), Branch.of(nodes, no)]
        return branch

    def nodes(self, problem: Problem) -> Nodes:
        numbers = {branch: number for number, branch in enumerate(self)}
        n_nodes, asked = len(numbers), [each.question.column if each.question else LEAF for each in self]
        n_levels = max([1, *(len(problem.categories[column] or ()) for column in asked if column != LEAF)])
        orders = torch.full((n_nodes, max(1, *(len(each.orders) for each in self))), STOP)
        thresholds, members = torch.zeros(n_nodes), torch.zeros(n_nodes, n_levels, dtype=torch.bool)
        children = torch.arange(n_nodes)[:, None].repeat(1, 3)
        for branch, number in numbers.items():
            orders[number, : len(branch.orders)] = torch.tensor(branch.orders, dtype=torch.int64)
            if question := branch.question:
                ways = [*(numbers[child] for child in branch.children), number]
                children[number] = torch.tensor([ways[YES], ways[NO], ways[question.no_result]])
                thresholds[number], members[number, list(question.members)] = question.threshold, True
        waits, chances = torch.tensor([each.waits for each in self]), np.stack([each.chances for each in self])
        return Nodes(orders, waits, torch.tensor(asked), thresholds, members, children, torch.tensor(chances).float())


def is_open(problem: Problem, chances: np.ndarray, decision: Decision | None = None) -> bool:
    """Whether `stop_when` lets a case go on. The episode reads the chances as float32."""
    return not problem.rules.stops_early or bool(
        (decision or Decision()).is_open(problem, torch.tensor(chances).float())
    )


def prune(
    branch: Branch,
    problem: Problem,
    till: Till,
    decide: Callable[[np.ndarray], Hashable],
    settled: Decision | None = None,
) -> None:
    """Drops the questions after which the decision is always the same, and the tests that no question needs."""
    for child in branch.children:
        prune(child, problem, till, decide, settled)
    is_cut_short = set(branch.orders) - set(till.first) and not is_open(problem, branch.chances, settled)
    if is_cut_short or len({decide(each.chances) for each in branch}) == 1:
        branch.question, branch.waits, branch.children = None, False, []
    asked = [int(till.owners[each.question.column]) for each in branch if each.question]
    needed = till.orders((), [*till.first, *asked])
    branch.orders = tuple(each for each in branch.orders if each in needed or (asked and till.opens_a_bargain(each)))
