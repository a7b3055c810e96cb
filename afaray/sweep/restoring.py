"""Finds a cell of a results folder again, and its trained policy."""

import fnmatch
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from afaray.data.dataset import Dataset
from afaray.errors import InputError, unknown
from afaray.methods.fitting import Fitted
from afaray.problem import Budget
from afaray.results.inventory import read_stage, stage_path
from afaray.results.location import Location, sizes_in
from afaray.results.manifest import KEPT_ROWS, RESOLVED_SPEC, read_manifest
from afaray.results.reading import Results
from afaray.sweep.cells import Cell
from afaray.sweep.choosing import fitted_of
from afaray.sweep.data_entries import PlannedData
from afaray.sweep.planning import Plan, make_plan
from afaray.sweep.spec import DatasetEntry


@dataclass(frozen=True, eq=False)
class Restored:
    cell: Cell
    dataset: Dataset
    entry: DatasetEntry
    fitted: Fitted
    budget: Budget
    judge: bytes
    row: dict[str, Any]
    """Its row of `cells`."""


def restore(folder: Location, cell_id: str) -> Restored:
    """A finished cell as it was scored: its tuned winner, under the alpha that its target cost found."""
    cell, data = find_cell(folder, cell_id)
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
        if (blob := read_stage(folder, stage.id)) is None:
            path = stage_path(folder, stage.id)
            raise InputError(f"{path} is missing or damaged. Remove it if it is there, and run the sweep again.")
        blobs[stage.id] = blob
    budget = Budget(None, row["alpha"]) if cell.target_cost else cell.budget
    fitted = fitted_of(candidate, data.dataset.problem, cell.view.seed, blobs, budget.alpha)
    return Restored(cell, data.dataset, data.entry, fitted, budget, blobs[cell.judge.id], row)


def find_cell(folder: Location, cell_id: str) -> tuple[Cell, PlannedData]:
    """Plug-ins and tables are read anew, so an edit takes effect at once. The start of an id is enough."""
    plan = _stored_plan(folder)
    matches = [cell for cell in plan.cells if cell.id.startswith(cell_id)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} cells in {folder} have an id that starts with {cell_id!r}. Give more of it.")
    if not matches:
        raise InputError(f"{folder}: {unknown('cell', cell_id, [cell.id for cell in plan.cells])}")
    return matches[0], next(data for data in plan.datasets if data.label == matches[0].coordinates["dataset"])


def _stored_plan(folder: Location) -> Plan:
    # The spec's folder where it was, or else where it would be if it moved together with the results.
    spec_folders = read_manifest(folder).get("spec_folders", [])
    if isinstance(folder, Path):
        places = [folder / place for place in spec_folders]
        return make_plan(folder / RESOLVED_SPEC, next(filter(Path.is_dir, places), None))
    with TemporaryDirectory() as scratch:
        for name in [RESOLVED_SPEC, *fnmatch.filter(sizes_in(folder), KEPT_ROWS.format("*"))]:
            Path(scratch, name).write_bytes((folder / name).read_bytes())
        return make_plan(
            Path(scratch, RESOLVED_SPEC), next(filter(Path.is_dir, map(Path, spec_folders[:1])), Path.cwd())
        )
