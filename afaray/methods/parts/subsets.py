"""The candidate subsets that AACO weighs in each state."""

import numpy as np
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
        room = torch.minimum(money_left, costs.sum(1))
        wanted, spent = self._shares * room, torch.zeros(len(self._orders), len(legal), dtype=torch.float64)
        subsets = torch.zeros(len(self._orders) + 1, *legal.T.shape, dtype=torch.bool)
        candidates, costs_by_action = torch.arange(1, len(subsets)), costs.T.contiguous()
        for actions in self._orders.T:
            # Rounding up to a whole action lets every share reach one; the money left is still the limit.
            unfinished = within(spent, wanted)
            if not unfinished.any():
                break
            spent += costs_by_action.index_select(0, actions)
            subsets[candidates, actions] = unfinished & within(spent, room)
        return subsets.permute(2, 0, 1).contiguous() & legal[:, None]


def first_copies(sets: Tensor) -> Tensor:
    """[rows, sets]: for each of a row's `sets` [rows, sets, actions], the place of the first one that equals it."""
    packed = np.packbits(sets.numpy(), axis=2)
    words = np.pad(packed, ((0, 0), (0, 0), (0, -packed.shape[2] % 8))).view(np.int64).transpose(2, 0, 1)
    order = torch.tensor(np.lexsort(words))
    in_order = torch.tensor(words).gather(2, order.expand(words.shape))
    is_first = (in_order != in_order.roll(1, 2)).any(0)
    firsts = order.gather(1, (is_first * torch.arange(order.shape[1])).cummax(1).values)
    return torch.empty_like(order).scatter_(1, order, firsts)


def singles(marked: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's marked actions [rows, most marked] and the same as subsets of one. Short rows repeat their first."""
    counts = marked.sum(1, keepdim=True)
    actions = marked.byte().argsort(dim=1, descending=True, stable=True)[:, : max(1, int(counts.max()))]
    actions = actions.where(torch.arange(actions.shape[1]) < counts, actions[:, :1])
    return actions, actions[:, :, None] == torch.arange(marked.shape[1])
