"""How far a method looks, and how far it goes, when nothing limits its spending."""

from dataclasses import replace

from afaray.methods.contexts import TrainingContext
from afaray.methods.shared.fixed_order import measure_lengths
from afaray.problem import Budget, Classifier, Policy, Problem
from afaray.problem.budget import within

_VALIDATION_ROWS = 1024
_GROWTH = 4


def near_horizon(problem: Problem, budget: Budget) -> Budget:
    """`budget`, with the horizon in place of a missing limit. It serves to train and to plan, never to play."""
    return Budget(problem.horizon, budget.alpha) if budget.limit is None else budget


def longest_worthwhile(context: TrainingContext, policy: Policy, classifier: Classifier) -> int | None:
    """The length past which a policy that was trained within the horizon buys more than its alpha warrants.

    A policy that never had cause to stop in training would buy everything. None if its own stops do best, or
    tests are free.
    """
    problem, alpha = context.problem, context.budget.alpha
    if not alpha or context.budget.limit is not None:
        return None
    context, reach = replace(context, validation=context.validation.first(_VALIDATION_ROWS)), problem.horizon
    # Looking further only while that pays spares a very wide table most of its steps.
    while not within(problem.limit(context.budget), reach):
        reach *= _GROWTH
        measured = measure_lengths(context, policy, Budget(reach, alpha), classifier)
        spent = measured["most_spent"]
        trained = int(within(spent, problem.horizon).sum()) - 1
        best = trained + int((measured["losses"] + alpha * measured["costs"])[trained:].argmin())
        if within(spent[best], reach / 2) or within(problem.prices.total, reach):
            return int(measured["lengths"][best]) if best < len(spent) - 1 else None
    return None
