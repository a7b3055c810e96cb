"""The candidate subsets that AACO weighs in each state."""

import torch
from torch import Tensor

from afaray.problem.budget import within

_EQUAL_FAVOURITES = 8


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
        in_order = legal[:, self._orders]
        totals = costs[:, self._orders].cumsum(2)
        room = torch.minimum(money_left, costs.sum(1))[:, None, None]
        # Rounding up to a whole action lets every share reach one; the money left is still the limit.
        before = totals - costs[:, self._orders]
        taken = in_order & within(before, self._shares * room) & within(totals, room)
        subsets = torch.zeros(len(legal), len(self._orders) + 1, legal.shape[1], dtype=torch.bool)
        subsets[:, 1:].scatter_(2, self._orders.expand_as(taken), taken)
        return subsets


def singles(marked: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's marked actions [rows, most marked] and the same as subsets of one. Short rows repeat their first."""
    counts = marked.sum(1, keepdim=True)
    actions = marked.byte().argsort(dim=1, descending=True, stable=True)[:, : max(1, int(counts.max()))]
    actions = actions.where(torch.arange(actions.shape[1]) < counts, actions[:, :1])
    return actions, actions[:, :, None] == torch.arange(marked.shape[1])
