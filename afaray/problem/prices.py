"""What actions cost."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Prices:
    """Prices in float64. An action may become cheaper once another action of its discount group is bought."""

    full: Tensor
    """[actions]"""
    discounted: Tensor | None = None
    """[actions]"""
    discount_groups: Tensor | None = None
    """[groups, actions] bool"""

    @property
    def total(self) -> float:
        return float(self.full.sum())

    @property
    def mean(self) -> float:
        """The unit that makes prices and alphas independent of the currency."""
        return float(self.full.mean())

    def in_means(self, money: Tensor) -> Tensor:
        """As float32, whose rounding hides that of a change of currency."""
        return (money / self.mean).float()

    def given(self, bought: Tensor) -> Tensor:
        """The current prices [rows, actions] of rows that hold `bought` [rows, actions]."""
        if self.discounted is None or self.discount_groups is None:
            return self.full.expand(bought.shape)
        groups = self.discount_groups.float()
        opened = (bought.float() @ groups.T @ groups) > 0
        return torch.where(opened, self.discounted, self.full)

    def along(self, bought: Tensor, lists: Tensor) -> Tensor:
        """What rows that hold `bought` pay for each action of `lists` [rows, k], when they buy them in that order."""
        if self.discounted is None or self.discount_groups is None:
            return self.full[lists]
        membership = self.discount_groups.T.float()
        members = membership[lists]
        held_before = (bought.float() @ membership)[:, None] + members.cumsum(1) - members
        return torch.where((held_before * members).any(2), self.discounted[lists], self.full[lists])
