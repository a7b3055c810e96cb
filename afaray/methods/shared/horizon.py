"""How far ahead a method looks when nothing limits its spending."""

from afaray.problem import Budget, Problem


def near_horizon(problem: Problem, budget: Budget) -> Budget:
    """`budget`, with the horizon in place of a missing limit. It serves to train and to plan, never to play."""
    return Budget(problem.horizon, budget.alpha) if budget.limit is None else budget
