"""The cells that a sweep adds for a user's table: buying nothing, the best panels, and buying everything."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from afaray.problem import Budget, Problem
from afaray.problem.budget import within
from afaray.problem.missingness import Missingness
from afaray.results.labels import EVERYTHING, NOTHING, PANEL
from afaray.sweep.plan.cells import Cell
from afaray.sweep.plan.datasets import PlannedData
from afaray.sweep.plan.methods import PlannedMethod, resolve_methods
from afaray.sweep.plan.parts import Grid
from afaray.sweep.spec.load import LoadedSpec, Variant
from afaray.sweep.spec.schema import BudgetEntry, MethodEntry, Part

_METHODS = {NOTHING: "panel", PANEL: "panel", EVERYTHING: "fixed"}
# Each hard budget costs a search, so no more of the spec's are taken.
_MOST_SEARCHES = 4
# In mean prices. One training serves them all, and a saving can be told only as finely as they lie.
_RUNGS = (1, 2, 3, 4, 6, 9, 13, 20)
_TOO_NEAR = 0.1


def wants_references(loaded: LoadedSpec, data: PlannedData) -> bool:
    return loaded.spec.references and data.entry.name is None and data.dataset.problem.image is None


def reference_methods(loaded: LoadedSpec, listed: Collection[PlannedMethod]) -> dict[str, PlannedMethod]:
    """By label. A results folder's spec has them `listed`, with their settings."""
    variants = [Variant(("references",), "", MethodEntry(name=name, label=label)) for label, name in _METHODS.items()]
    return {method.label: method for method in [*resolve_methods(replace(loaded, methods=variants)), *listed]}


def reference_grids(data: PlannedData, methods: dict[str, PlannedMethod], cells: Collection[Cell]) -> Iterator[Grid]:
    """For the seeds and hard budgets that the spec's `cells` have on this table."""
    own = [cell for cell in cells if cell.coordinates["dataset"] == data.label]
    # Cells with injected missingness are not compared with the references.
    own = [cell for cell in own if not cell.coordinates["missing_rate"]]
    seeds, problem = sorted({cell.view.seed for cell in own}), data.dataset.problem
    most = min(problem.limit(Budget()), problem.prices.total)
    budgets = {
        NOTHING: [] if problem.rules.always else [BudgetEntry(budget=0)],
        PANEL: _panel_budgets(problem, most, {cell.budget.limit for cell in own if cell.budget.limit}),
        # A horizon may forbid it.
        EVERYTHING: [BudgetEntry(budget="all")] * within(problem.prices.total, most),
    }
    for label, entries in budgets.items():
        if seeds and entries:
            part = Part(alphas=[], target_costs=[]).model_copy(update={"budgets": entries})
            yield Grid(part, ("references",), [data], [methods[label]], seeds, [Missingness()])


def _panel_budgets(problem: Problem, most: float, limits: Collection[float]) -> list[BudgetEntry]:
    below = sorted(limit for limit in limits if not within(most, limit))
    places = np.linspace(0, len(below) - 1, min(len(below), _MOST_SEARCHES)).round().astype(int)
    searched = [*(below[place] for place in places), most]
    rungs = [float(f"{rung * problem.prices.mean:.3g}") for rung in _RUNGS]
    rungs = [rung for rung in rungs if rung < most and all(abs(rung / other - 1) > _TOO_NEAR for other in searched)]
    entries = [
        *(BudgetEntry(budget=each) for each in searched),
        *(BudgetEntry(budget=each, train_budget=None) for each in rungs),
    ]
    cheapest = max(float(problem.prices.full.min()), problem.least_spend)
    return [entry for entry in entries if within(cheapest, entry.budget)]
