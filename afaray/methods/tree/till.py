"""What a path through the tree pays, and what it may still order."""

from collections.abc import Iterable

import numpy as np
import torch

from afaray.problem import STOP, Problem
from afaray.problem.budget import within

Order = tuple[int, ...]


class Till:
    """Money is in mean prices. `held` is all that a path has ordered so far, in order."""

    def __init__(self, problem: Problem, limit: float) -> None:
        self._problem, self._limit = problem, limit
        self.first = problem.rules.with_required(problem.rules.always)
        # [columns]: the action that reveals each. A known column has the number of actions.
        self.owners = problem.unmasker.action_of_column.numpy()
        self._bills: dict[tuple[Order, Order], np.ndarray] = {}

    def orders(self, held: Order, wishes: Iterable[int]) -> Order:
        """What is still to be ordered for `wishes`, with all that they require."""
        wishes = [wish for wish in wishes if wish < self._problem.n_actions]
        return self._problem.rules.with_required(wishes, held)[len(held) :]

    def bill(self, held: Order, orders: Order) -> np.ndarray:
        """[orders]: the price of each, which is infinite if the path would go over its budget."""
        if (held, orders) not in self._bills:
            self._bills[held, orders] = self._prices(held, [orders])[0]
        return self._bills[held, orders]

    def quotes(self, held: Order, actions: np.ndarray) -> np.ndarray:
        """[actions]: what it would cost to have each."""
        return self._prices(held, [self.orders(held, [action]) for action in actions.tolist()]).sum(1)

    def opens_a_bargain(self, action: int) -> bool:
        """Whether a path could get dearer by leaving `action` out."""
        prices = self._problem.prices
        if prices.discounted is None or prices.discount_groups is None:
            return False
        savings = (prices.full - prices.discounted).index_fill(0, torch.tensor(action), 0)
        groups = prices.discount_groups[prices.discount_groups[:, action]]
        return bool((savings * groups).amax(1).sum() > prices.full[action])

    def _prices(self, held: Order, lists: list[Order]) -> np.ndarray:
        width, prices = max(map(len, lists), default=0), self._problem.prices
        padded = np.array([held + each + (STOP,) * (width - len(each)) for each in lists], np.int64)
        paths = torch.from_numpy(padded.reshape(len(lists), len(held) + width))
        nothing = torch.zeros(len(lists), self._problem.n_actions, dtype=torch.bool)
        paid = prices.along(nothing, paths.clamp(min=0)) * (paths != STOP)
        fits = within(paid.sum(1, keepdim=True), self._limit) | (paths == STOP)
        return prices.in_means(paid).where(fits, torch.inf)[:, len(held) :].double().numpy()
