"""Sets a plan against a results folder."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ruamel.yaml import YAML

from afaray.results.inventory import Moves, plan_moves, stage_path, stage_row, take_inventory
from afaray.results.location import whole_file
from afaray.results.manifest import MANIFEST, RESOLVED_SPEC, check_usable, write_manifest
from afaray.results.store import Store
from afaray.sweep.cells import Cell
from afaray.sweep.facts import dataset_row
from afaray.sweep.planning import Plan

_RECORDED_PACKAGES = ("afaray", "torch", "ray", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


@dataclass(frozen=True, eq=False)
class Standing:
    """How much of a plan a folder already holds."""

    moves: Moves
    to_do: list[Cell]
    stored_stages: set[str]
    warnings: list[str]

    def notes(self) -> list[str]:
        notes = [f"Warning: {warning}" for warning in self.warnings]
        if self.moves.outdated:
            notes.append(
                f"Superseded: {len(self.moves.outdated)} stored cells that the spec no longer names or defines so."
            )
        if self.moves.reusable:
            notes.append(f"Reused: {len(self.moves.reusable)} cells stored earlier or under another label.")
        return notes


def assess(plan: Plan, folder: Path) -> Standing:
    check_usable(folder)
    inventory = take_inventory(folder)
    moves = plan_moves(inventory, {cell.id: cell.definition for cell in plan.cells})
    on_disk = {stage_id for stage_id in plan.stages() if stage_path(folder, stage_id).exists()}
    stored = {stage_id for stage_id in on_disk if stage_row(folder, stage_id)}
    damaged = [f"{stage_path(folder, stage_id)} is damaged; it counts as not done." for stage_id in on_disk - stored]
    done = moves.done
    return Standing(
        moves,
        [cell for cell in plan.cells if cell.id not in done],
        stored,
        inventory.damage + damaged + plan.cautions(),
    )


def prepare(plan: Plan, folder: Path, standing: Standing, to_run: list[Cell]) -> Store:
    """Make the folder mirror the plan, and clear the failures of the cells that are about to be tried again."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _RECORDED_PACKAGES}
    spec_folders = [str(plan.folder), os.path.relpath(plan.folder.resolve(), folder.resolve())]
    facts = {"n_cells": len(plan.cells), "spec_folders": spec_folders, "versions": versions}
    if not (folder / MANIFEST).exists():
        write_manifest(folder, facts)
    store = Store(folder)
    labels = ("method", "dataset")
    store.mirror_cells(
        {
            cell.id: {"definition": cell.definition} | {key: cell.coordinates[key] for key in labels}
            for cell in plan.cells
        }
    )
    store.mirror_stages(standing.stored_stages)
    store.keep_rows("failures", "cell_id", {cell.id for cell in standing.to_do} - {cell.id for cell in to_run})
    store.replace_rows("datasets", [dataset_row(data) for data in sorted(plan.datasets, key=lambda data: data.label)])
    with whole_file(folder / RESOLVED_SPEC) as file:
        file.write(f"# Relative paths start from {str(plan.folder)!a}.\n".encode())
        YAML().dump(plan.resolved_spec(), file)
    write_manifest(folder, facts)
    return store
