"""Which columns each action reveals."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Unmasker:
    """Maps actions to columns. A column belongs to at most one action; one that belongs to none is always seen."""

    def __init__(self, columns_of_action: Sequence[Sequence[int]], n_columns: int) -> None:
        self.n_actions = len(columns_of_action)
        owners = [self.n_actions] * n_columns
        for action, columns in enumerate(columns_of_action):
            for column in columns:
                owners[column] = action
        # [columns]; the value n_actions marks a column that is known from the start.
        self.action_of_column = torch.tensor(owners)
        self._one_column_each = owners == list(range(self.n_actions))

    def columns(self, actions: Tensor) -> Tensor:
        """The columns [..., columns] that are seen once the marked `actions` [..., actions] are bought."""
        if self._one_column_each:
            return actions
        always = actions.new_ones(*actions.shape[:-1], 1)
        return torch.cat([actions, always], -1)[..., self.action_of_column]

    def count(self, columns: Tensor) -> Tensor:
        """How many of each action's columns [rows, actions] are marked in `columns` [rows, columns]."""
        counts = torch.zeros(len(columns), self.n_actions + 1, dtype=torch.int32)
        return counts.index_add_(1, self.action_of_column, columns.int())[:, :-1]

    def reveal(self, values: Tensor, actions: Tensor) -> Tensor:
        """`values` with NaN in every column that the marked `actions` leave unseen."""
        return values.where(self.columns(actions), torch.nan)
