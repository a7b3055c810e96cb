"""The record of finished episodes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from afaray.problem.policy import STOP


@dataclass(frozen=True, eq=False)
class Trajectories:
    """What each row bought, in order."""

    actions: Tensor
    """[rows, steps] int64, padded with STOP."""
    total_costs: Tensor
    """[rows, steps + 1] float64: the spend after each step, from step 0. A finished row keeps its last."""
    rounds: Tensor | None = None
    """[rows, steps] int64: the round of each purchase, from 1, padded with 0. None if the problem has no rounds."""

    @property
    def lengths(self) -> Tensor:
        return (self.actions != STOP).sum(1)

    def take(self, index: Tensor) -> "Trajectories":
        rounds = None if self.rounds is None else self.rounds[index]
        return Trajectories(self.actions[index], self.total_costs[index], rounds)

    def bought(self, given: Tensor, steps: Tensor) -> Tensor:
        """[rows, len(steps), actions] bool: what each row holds after each of `steps`, starting from `given`."""
        n_rows, n_steps = self.actions.shape
        n_actions = given.shape[1]
        bought_at = torch.full((n_rows, n_actions + 1), n_steps + 1)
        # The remainder sends STOP to the spare last column.
        bought_at.scatter_(1, self.actions % (n_actions + 1), torch.arange(1, n_steps + 1).expand(n_rows, -1))
        return (bought_at[:, None, :-1] <= steps.clamp(max=n_steps)[:, None]) | given[:, None]

    @staticmethod
    def join(parts: Iterable["Trajectories"], n_rows: int) -> "Trajectories":
        """Copies each part as it comes: thousands of small tensors, kept, would fragment the heap."""
        whole, start = Trajectories(torch.full((n_rows, 0), STOP), torch.zeros(n_rows, 1, dtype=torch.float64)), 0
        for part in parts:
            width, some = max(whole.actions.shape[1], part.actions.shape[1]), slice(start, start + len(part.actions))
            whole, part, start = whole._widened(width), part._widened(width), some.stop
            whole.actions[some], whole.total_costs[some] = part.actions, part.total_costs
            if part.rounds is not None:
                rounds = torch.zeros_like(whole.actions) if whole.rounds is None else whole.rounds
                rounds[some], whole = part.rounds, replace(whole, rounds=rounds)
        return whole

    def _widened(self, width: int) -> "Trajectories":
        n_steps = self.actions.shape[1]
        if width == n_steps:
            return self
        actions = functional.pad(self.actions, (0, width - n_steps), value=STOP)
        rounds = None if self.rounds is None else functional.pad(self.rounds, (0, width - n_steps))
        return Trajectories(actions, self.total_costs[:, torch.arange(width + 1).clamp(max=n_steps)], rounds)
