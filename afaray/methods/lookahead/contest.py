"""Which of two planners plays under a budget, by their episodes on the same validation rows."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.methods.contexts import PolicyContext
from afaray.methods.panels.base import gains_clearly
from afaray.methods.panels.exploring import spans_of
from afaray.methods.state import State
from afaray.problem import Prices
from afaray.problem.budget import within

_STANDARD_ERRORS = 2
_MOST_SPENDS = 12


@dataclass(frozen=True, eq=False)
class Entry:
    """A planner's state, and what validation rows lose and have spent [rows, stages] along their episodes."""

    state: State
    losses: Tensor
    spent: Tensor
    replay: Callable[[float], Tensor] | None = None
    """Each row's last loss under a smaller limit. Without it, the start of its episode stands in."""

    def losses_within(self, limits: Tensor) -> Tensor:
        """[rows, limits]"""
        if self.replay is not None:
            return torch.stack([self.replay(limit) for limit in limits.tolist()], 1)
        return self.losses.gather(1, within(self.spent[:, None], limits[:, None]).sum(2) - 1)


def decided(favourite: Entry, rival: Entry, prices: Prices, limit: float) -> State:
    """The state of the one that does better all along the way, with the other's if that leads at some spend."""
    totals = ((each.losses * spans_of(prices, each.spent, limit)).sum(1) for each in (favourite, rival))
    winner, other = (rival, favourite) if gains_clearly(*totals) else (favourite, rival)
    spends = torch.cat([winner.spent, other.spent], 1).unique()
    if len(spends) < 3:
        return winner.state
    # The smallest ones matter most. With none, or with money for the whole order, the winner plays.
    spends = spends[((len(spends) - 1) ** torch.linspace(0, 1, _MOST_SPENDS + 1)).round().long().unique()]
    at_each = zip(winner.losses_within(spends[:-1]).T, other.losses_within(spends[:-1]).T, strict=True)
    leads = torch.tensor([gains_clearly(*losses, errors=_STANDARD_ERRORS) for losses in at_each])
    return winner.state | ({"other": other.state, "spends": spends, "leads": leads} if leads.any() else {})


def state_to_play(context: PolicyContext) -> State:
    state, budget = context.state, context.budget
    if "other" not in state or budget.soft:
        return state
    reached = int(within(state["spends"], context.problem.limit(budget)).sum())
    return state["other"] if 0 < reached < len(state["spends"]) and state["leads"][reached - 1] else state
