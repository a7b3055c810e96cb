"""The best fixed set of tests within the budget: what an adaptive policy has to beat."""

import torch

from afaray.methods.contexts import PolicyContext
from afaray.methods.panels.base import SearchingMethod
from afaray.methods.panels.ladder import InOrder, Ladder
from afaray.methods.panels.stopping import rate_of
from afaray.problem import Policy


class Panel(SearchingMethod):
    """Every row gets the same tests. Under an alpha, as many of them as are worth their price on validation rows."""

    name = "panel"
    family = "static"
    grids = {"default": {"contenders": (5, 12)}}

    def policy(self, context: PolicyContext) -> Policy:
        problem, state, alpha = context.problem, context.state, context.budget.alpha
        ladder = Ladder(problem, state)
        rung = ladder.rungs_within(problem.limit(context.budget)) - 1
        if alpha is not None:
            totals = (state["losses"] + rate_of(alpha, problem.prices) * state["costs"]).mean(0)
            rung = int(totals.where(ladder.lengths >= len(problem.rules.always), torch.inf)[: rung + 1].argmin())
        return InOrder(ladder.order[: ladder.lengths[rung]])
