"""A flow chart as plain arrays, which are both the policy and its classifier."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from afaray.problem import STOP, Evidence, Observation
from afaray.problem.decisions import Decision

LEAF = -1
YES, NO, NO_RESULT = range(3)


@dataclass(frozen=True, eq=False)
class Nodes:
    """A case starts at node 0. At each node it orders, waits, and answers a question about one column.

    It ends where the answer leads back to the same node, as every answer of a leaf does. Parents come before children.
    """

    orders: Tensor
    """[nodes, places] int64: the actions to buy, in order, padded with STOP. One that is not legal is skipped."""
    waits: Tensor
    """[nodes] bool: whether the round ends here, before the question."""
    columns: Tensor
    """[nodes] int64: what the question is about, or LEAF."""
    thresholds: Tensor
    """[nodes] float32: of a number, the answer is yes up to and including this."""
    members: Tensor
    """[nodes, categories] bool: of a category, the answer is yes for these. All false in any other node."""
    children: Tensor
    """[nodes, 3] int64: the next node after YES, NO and NO_RESULT."""
    probabilities: Tensor
    """[nodes, outputs] float32: of the cases that end here."""

    def __len__(self) -> int:
        return len(self.columns)

    def orders_at(self, node: int) -> tuple[int, ...]:
        return tuple(order for order in self.orders[node].tolist() if order != STOP)

    @cached_property
    def depth(self) -> int:
        """The most questions on a path."""
        depths = [0] * len(self)
        for node, children in enumerate(self.children.tolist()):
            for child in set(children) - {node}:
                depths[child] = depths[node] + 1
        return max(depths)

    def awaited(self, n_actions: int) -> Tensor:
        """[nodes, actions] bool: at a node that waits, all that was ordered on the way to it and in it."""
        ordered = torch.zeros(len(self), n_actions + 1, dtype=torch.bool).scatter(
            1, self.orders % (n_actions + 1), True
        )
        for node, children in enumerate(self.children.tolist()):
            ordered[children] |= ordered[node].clone()
        return ordered[:, :-1] & self.waits[:, None]

    def following(self, values: Tensor) -> Tensor:
        """[rows, nodes]: where each node sends each row of `values` [rows, columns], which is NaN where unseen."""
        asked, nodes = values[:, self.columns.clamp(min=0)], torch.arange(len(self))
        is_member = self.members[nodes, asked.nan_to_num().clamp(0, self.members.shape[1] - 1).long()]
        is_yes = is_member.where(self.members.any(1), asked <= self.thresholds)
        return self.children[nodes, torch.where(is_yes, YES, NO).where(~asked.isnan(), NO_RESULT)]

    def ends(self, following: Tensor) -> Tensor:
        """[rows]: the node at which each row comes to rest."""
        at = torch.zeros(len(following), 1, dtype=torch.int64)
        for _ in range(self.depth):
            at = following.gather(1, at)
        return at[:, 0]


class Follower:
    """The policy and the classifier of `nodes`."""

    in_bulk = True

    def __init__(self, nodes: Nodes, n_actions: int, decision: Decision | None = None) -> None:
        self.nodes, self.awaited, self.decision = nodes, nodes.awaited(n_actions), decision

    def act(self, observation: Observation) -> Tensor:
        nodes, rows = self.nodes, torch.arange(len(observation))
        due = observation.legal[:, nodes.orders.clamp(min=0)] & (nodes.orders != STOP)
        held_up = due.any(2) | (observation.pending.float() @ self.awaited.T.float() > 0)
        at = nodes.ends(nodes.following(observation.values).where(~held_up, torch.arange(len(nodes))))
        return nodes.orders[at, due[rows, at].int().argmax(1)].where(due[rows, at].any(1), STOP)

    def probabilities(self, evidence: Evidence) -> Tensor:
        return self.nodes.probabilities[self.nodes.ends(self.nodes.following(evidence.values))]
