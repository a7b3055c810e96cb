"""Finds a cell of a results folder again: to run it in this process, or to take its trained policy."""

import fnmatch
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from afaray.data.dataset import Dataset
from afaray.errors import InputError, unknown
from afaray.methods.fitting import Fitted
from afaray.problem import Budget
from afaray.results.inventory import stage_path, stage_row
from afaray.results.location import Location, sizes_in
from afaray.results.manifest import RESOLVED_SPEC, read_manifest
from afaray.results.reading import Results
from afaray.shards import Shards
from afaray.sweep.cells import Cell, MethodChoice
from afaray.sweep.choosing import fitted_of
from afaray.sweep.data_entries import PlannedData
from afaray.sweep.planning import Plan, make_plan
from afaray.sweep.spec import DatasetEntry
from afaray.sweep.worker import Worker


@dataclass(frozen=True, eq=False)
class Restored:
    cell: Cell
    dataset: Dataset
    entry: DatasetEntry
    method: MethodChoice
    fitted: Fitted
    budget: Budget
    judge: bytes
    row: dict[str, Any]
    """Its row of `cells`."""


def debug_cell(folder: Location, cell_id: str) -> dict[str, Any]:
    """The cell's row of `cells`. Stored stages are reused, the others are trained, and nothing is written.

    Plug-ins and tables are read anew, so an edit takes effect at once. The start of an id is enough.
    """
    cell, data = _find(folder, cell_id)
    worker, blobs = Worker(lambda _: data.dataset), dict[str, bytes]()
    with threadpool_limits(1):
        for stage in cell.stages():
            blobs[stage.id] = _stored(folder, stage.id) or worker.train(stage, blobs, Shards())
        rows = worker.evaluate(cell, blobs, Shards())["cells"]
    assert not isinstance(rows, bytes)
    return rows.to_pylist()[0]


def restore(folder: Location, cell_id: str) -> Restored:
    """A finished cell as it was scored: its tuned winner, under the alpha that its target cost found."""
    cell, data = _find(folder, cell_id)
    cells = Results(folder).cells
    rows = cells[cells["cell_id"] == cell.id].to_dict("records")
    if not rows:
        raise InputError(f"{folder}: cell {cell.id} is not finished. Run the sweep again.")
    row = rows[0]
    if row["definition"] != cell.definition:
        raise InputError(
            f"{folder}: the data, the plug-in or afaray's method has changed since cell {cell.id} was run. "
            "Run the sweep again."
        )
    candidate = next(each for each in cell.candidates if each.method.params == row["params"])
    blobs = {}
    for stage in (cell.judge, *candidate.last_stages()):
        if (blob := _stored(folder, stage.id)) is None:
            raise InputError(f"{stage_path(folder, stage.id)} is missing or damaged. Run the sweep again.")
        blobs[stage.id] = blob
    budget = Budget(None, row["alpha"]) if cell.target_cost else cell.budget
    fitted = fitted_of(candidate, data.dataset.problem, cell.view.seed, blobs, budget.alpha)
    return Restored(cell, data.dataset, data.entry, candidate.method, fitted, budget, blobs[cell.judge.id], row)


def _stored(folder: Location, stage_id: str) -> bytes | None:
    return stage_path(folder, stage_id).read_bytes() if stage_row(folder, stage_id) else None


def _stored_plan(folder: Location) -> Plan:
    # The spec's folder where it was, or else where it would be if it moved together with the results.
    spec_folders = read_manifest(folder).get("spec_folders", [])
    if isinstance(folder, Path):
        places = [folder / place for place in spec_folders]
        return make_plan(folder / RESOLVED_SPEC, next(filter(Path.is_dir, places), None))
    with TemporaryDirectory() as scratch:
        for name in [RESOLVED_SPEC, *fnmatch.filter(sizes_in(folder), "afaray_data_*.parquet")]:
            Path(scratch, name).write_bytes((folder / name).read_bytes())
        return make_plan(
            Path(scratch, RESOLVED_SPEC), next(filter(Path.is_dir, map(Path, spec_folders[:1])), Path.cwd())
        )


def _find(folder: Location, cell_id: str) -> tuple[Cell, PlannedData]:
    plan = _stored_plan(folder)
    matches = [cell for cell in plan.cells if cell.id.startswith(cell_id)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} cells in {folder} have an id that starts with {cell_id!r}. Give more of it.")
    if not matches:
        raise InputError(f"{folder}: {unknown('cell', cell_id, [cell.id for cell in plan.cells])}")
    return matches[0], next(data for data in plan.datasets if data.label == matches[0].coordinates["dataset"])
