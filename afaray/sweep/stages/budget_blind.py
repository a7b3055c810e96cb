"""Plays a method that ignores its budget, so that smaller budgets take up the episodes of the largest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from afaray.methods.contexts import PolicyContext
from afaray.methods.fitting import Fitted
from afaray.methods.memo import Memo, rows_key
from afaray.problem import Budget, Classifier, Rows, Trajectories
from afaray.problem.precedent import can_be_taken_up, play_after, play_first
from afaray.shards import Shards


@dataclass(frozen=True, eq=False)
class BudgetBlind(Fitted):
    """A method that `ignores_budget`, under a hard one."""

    memo: Memo | None
    """A leader fills an empty one."""
    params: str
    """Tells one tuning candidate from another."""

    def context(self, budget: Budget, shards: Shards | None = None) -> PolicyContext:
        # With or without a memo, so that a policy which reads the limit after all cannot tell the two apart.
        return super().context(replace(budget, limit=None), shards)

    def player(
        self, budget: Budget, shards: Shards | None = None, classifier: Classifier | None = None
    ) -> Callable[[Rows], Trajectories]:
        memo, anew = self.memo, super().player(budget, shards, classifier)
        if memo is None or not can_be_taken_up(self.problem):
            return anew
        policy, thrifty = cache(lambda: self.policy(budget, shards)), self.method.thrifty

        def played(rows: Rows) -> Trajectories:
            key = "episodes", self.params, rows_key(rows)
            if key in memo.entries:
                return play_after(memo.entries[key], policy, self.problem, rows, budget, self.seed, thrifty)
            if shards and shards.count > 1:
                return anew(rows)
            episodes, precedents = play_first(policy(), self.problem, rows, budget, self.seed, thrifty)
            if any(precedent.needs for precedent in precedents):
                memo.keep(key, precedents, episodes.actions.nbytes + episodes.total_costs.nbytes)
            return episodes

        return played
