"""From finished episodes to a cell's scores and its rows of `steps` and `curves`."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from afaray import metrics
from afaray.problem import Classifier, Problem, Rows, Trajectories
from afaray.problem.decisions import Decision, choose_decision
from afaray.problem.predictions import probabilities_at
from afaray.results.files import as_parquet
from afaray.results.schema import SCHEMAS, TEST_SCORES

# Rows times steps: it bounds the memory of scoring, and of `steps`.
_STEPS_PER_PASS = 1 << 19
# Test rows times classes. Beyond it, a cell of more than two classes keeps its final probabilities only on request.
_MOST_PROBABILITIES = 100_000


@dataclass(frozen=True, eq=False)
class Scored:
    """One classifier's view of the episodes at each step of a grid."""

    probabilities: np.ndarray
    predictions: np.ndarray
    scores: dict[str, np.ndarray]
    decision: Decision
    final_only: bool = False
    """Whether the arrays hold the final states alone."""


def scored_at_end(classifier: Classifier, problem: Problem, validation: Rows, played: Trajectories) -> Scored:
    """Of the ends of validation episodes, on which the decision is settled."""
    end = torch.tensor([played.actions.shape[1]])
    probabilities = probabilities_at(classifier, problem, validation, played, end)
    decision = getattr(classifier, "decision", None) or choose_decision(problem, validation, probabilities[:, 0])
    return _scored(probabilities, decision, problem, validation, played, end)


def scored_at(
    classifier: Classifier,
    decision: Decision,
    problem: Problem,
    rows: Rows,
    played: Trajectories,
    grid: Tensor,
) -> Scored:
    if len(grid) > 1 and getattr(classifier, "final_only", False):
        last = scored_at(classifier, decision, problem, rows, played, grid[-1:])
        scores = {name: np.append(np.full(len(grid) - 1, np.nan), value) for name, value in last.scores.items()}
        return replace(last, scores=scores, final_only=True)
    return _scored(probabilities_at(classifier, problem, rows, played, grid), decision, problem, rows, played, grid)


def _scored(
    probabilities: Tensor, decision: Decision, problem: Problem, rows: Rows, played: Trajectories, grid: Tensor
) -> Scored:
    # A finished row keeps exactly the prediction of its last step, so that `steps` adds up to the cell's scores.
    ends = torch.searchsorted(grid, played.lengths)
    at_end = probabilities[torch.arange(len(rows)), ends]
    error_costs = None if problem.error_costs is None else problem.error_costs.numpy()
    predictions, parts = np.empty((len(rows), len(grid)), np.int16), []
    per_pass, refers = max(1, _STEPS_PER_PASS // len(rows)), problem.rules.band is not None
    for start in range(0, len(grid), per_pass):
        some = slice(start, start + per_pass)
        finished = torch.arange(len(grid))[some] > ends[:, None]
        chances = probabilities[:, some] = at_end[:, None].where(finished[..., None], probabilities[:, some])
        predictions[:, some] = predicted = decision.of(problem, chances).numpy()
        part = metrics.scores(rows.labels.numpy(), chances.numpy(), predicted, problem.positive, error_costs, refers)
        parts.append(part | {"mean_cost": played.total_costs[:, grid[some]].mean(0).numpy()})
    scores = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Scored(probabilities.numpy(), predictions, scores, decision)


def named_scores(judged: Scored, own: Scored | None) -> dict[str, np.ndarray]:
    return judged.scores | {f"own_{name}": values for name, values in (own.scores if own else {}).items()}


def curves_table(cell_id: str, grid: Tensor, scores: dict[str, np.ndarray]) -> pa.Table:
    absent = np.full(len(grid), np.nan)
    columns = [pa.array(values := scores.get(name, absent), mask=np.isnan(values)) for name in TEST_SCORES]
    return pa.Table.from_arrays([pa.repeat(cell_id, len(grid)), grid.numpy(), *columns], schema=SCHEMAS["curves"])


def steps_table(
    cell_id: str,
    problem: Problem,
    rows: Rows,
    played: Trajectories,
    grid: Tensor,
    by_classifier: tuple[Scored, Scored | None],
    keep_probabilities: bool,
) -> pa.Table | bytes:
    """A large table comes as a finished Parquet file, and is never whole in memory."""
    positions, steps_in_grid, classes = (
        rows.positions.numpy(),
        grid.numpy(),
        pa.array([*problem.classes, metrics.REFER_NAME], pa.string()),
    )

    keeps_ends = keep_probabilities or problem.n_classes == 2 or len(rows) * problem.n_classes <= _MOST_PROBABILITIES

    def steps_of(block: Tensor) -> pa.Table:
        episodes = played.take(block)
        lengths = episodes.lengths.numpy()
        rank, step = np.nonzero(np.arange(lengths.max() + 1) <= lengths[:, None])
        row, is_last = block.numpy()[rank], step == lengths[rank]
        place = steps_in_grid.searchsorted(step)
        off_grid = (steps_in_grid[place] != step) & ~is_last
        actions = np.pad(episodes.actions.numpy(), ((0, 0), (1, 0)))[rank, step]

        def predicted(view: Scored | None) -> pa.Array:
            if view is None:
                return pa.nulls(len(row), pa.string())
            if view.final_only:
                return classes.take(pa.array(view.predictions[row, 0] % len(classes), mask=~is_last))
            return classes.take(pa.array(view.predictions[row, place] % len(classes), mask=off_grid))

        def chances(view: Scored | None, every_step: bool) -> pa.Array:
            if view is None or not keeps_ends:
                return pa.nulls(len(row), pa.list_(pa.float64()))
            kept = ~off_grid if every_step and not view.final_only else is_last
            offsets = np.append(0, np.cumsum(kept) * problem.n_classes).astype(np.int32)
            flat = view.probabilities[row[kept], 0 if view.final_only else place[kept]].astype(np.float64).ravel()
            return pa.ListArray.from_arrays(offsets, flat, mask=pa.array(~kept))

        rounds = pa.nulls(len(row), pa.int64())
        if episodes.rounds is not None:
            rounds = pa.array(np.pad(episodes.rounds.numpy(), ((0, 0), (1, 0)))[rank, step])
        columns = [
            pa.repeat(cell_id, len(row)),
            positions[row],
            step,
            pa.array(problem.actions, pa.string()).take(pa.array(actions, mask=step == 0)),
            episodes.total_costs.numpy()[rank, step],
            classes.take(rows.labels.numpy()[row]),
            *map(predicted, by_classifier),
            chances(by_classifier[0], keep_probabilities),
            rounds,
            chances(by_classifier[1], False),
        ]
        return pa.Table.from_arrays(columns, schema=SCHEMAS["steps"])

    blocks = rows.positions.argsort().split(max(1, _STEPS_PER_PASS // played.total_costs.shape[1]))
    return steps_of(blocks[0]) if len(blocks) == 1 else as_parquet("steps", map(steps_of, blocks))
