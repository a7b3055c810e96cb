"""What a results folder holds, and what has to move for it to mirror a spec. Nothing here writes."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from afaray.errors import InputError
from afaray.results.files import Shelf
from afaray.results.location import Location
from afaray.results.manifest import SUPERSEDED, TRAINED
from afaray.results.schema import CELL_TABLES

STAGE_ROW = "stage_row"


@dataclass(frozen=True)
class StoredCell:
    superseded: bool
    batch: int
    cell_id: str
    definition: str


@dataclass
class Inventory:
    """The cells in whole batches. A cell that a kill left in two batches counts in the later one."""

    cells: dict[tuple[bool, str, str], StoredCell] = field(default_factory=dict)
    sizes: dict[tuple[bool, int], int] = field(default_factory=dict)
    """The number of cells in each whole batch, by (superseded, batch)."""
    damage: list[str] = field(default_factory=list)


def shelf_of(folder: Location, superseded: bool) -> Shelf:
    return Shelf(folder / SUPERSEDED if superseded else folder)


def take_inventory(folder: Location) -> Inventory:
    inventory = Inventory()
    for superseded in (False, True):
        shelf = shelf_of(folder, superseded)
        for batch in shelf.batches("cells"):
            try:
                for table in CELL_TABLES:
                    shelf.read(table, batch, [])
                rows = shelf.read("cells", batch, ["cell_id", "definition"]).to_pylist()
            except InputError:
                inventory.damage.append(
                    f"{shelf.path(table, batch)} is missing or damaged; its cells count as not done."
                )
                continue
            inventory.sizes[superseded, batch] = len(rows)
            for row in rows:
                inventory.cells[superseded, row["cell_id"], row["definition"]] = StoredCell(superseded, batch, **row)
    return inventory


@dataclass(frozen=True)
class Moves:
    kept: set[str]
    outdated: list[StoredCell]
    """Cells in the tables that the spec no longer names, or defines otherwise."""
    reusable: dict[str, str]
    """Cells to fill from stored results of the same definition: cell id to definition."""

    @property
    def done(self) -> set[str]:
        return self.kept | set(self.reusable)


def plan_moves(inventory: Inventory, wanted: Mapping[str, str]) -> Moves:
    """`wanted` maps each cell id of the spec to its definition."""
    live = [cell for cell in inventory.cells.values() if not cell.superseded]
    kept = {cell.cell_id for cell in live if wanted.get(cell.cell_id) == cell.definition}
    stored = {cell.definition for cell in inventory.cells.values()}
    return Moves(
        kept,
        [cell for cell in live if wanted.get(cell.cell_id) != cell.definition],
        {cell_id: definition for cell_id, definition in wanted.items() if cell_id not in kept and definition in stored},
    )


def stage_path(folder: Location, stage_id: str) -> Location:
    return folder / TRAINED / f"{stage_id}.safetensors"


def stage_row(folder: Location, stage_id: str) -> dict[str, Any] | None:
    """A stage's row of the `stages` table, from its file's header. None if the file is missing or cut short."""
    path = stage_path(folder, stage_id)
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            header_size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(header_size, size)))
        row = json.loads(header.pop("__metadata__")[STAGE_ROW])
        end = max((array["data_offsets"][1] for array in header.values()), default=0)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return row if size == 8 + header_size + end else None
