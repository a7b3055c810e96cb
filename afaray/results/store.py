"""Writes a results folder. A kill between any two operations leaves it readable and loses no finished cell."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from afaray.errors import InputError
from afaray.results.files import DAMAGED, EMPTY_BATCH, Shelf, from_rows
from afaray.results.inventory import StoredCell, plan_moves, shelf_of, stage_path, stage_row, take_inventory
from afaray.results.location import UNFINISHED, whole_file
from afaray.results.manifest import TRAINED
from afaray.results.schema import CELL_TABLES, SCHEMAS

BATCH_SECONDS = 3.0
_BATCH_BYTES = 64 << 20

Tables = Mapping[str, pa.Table]


class Store:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shelf = Shelf(folder)
        shelves = [shelf_of(folder, superseded) for superseded in (False, True)]
        with_damaged = [*shelves, *(Shelf(shelf.root / DAMAGED) for shelf in shelves)]
        used = [batch for shelf in with_damaged for table in SCHEMAS for batch in shelf.batches(table)]
        self._numbers = count(max(used, default=EMPTY_BATCH) + 1)
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_bytes = 0
        self._written_at = -BATCH_SECONDS
        (folder / TRAINED).mkdir(exist_ok=True)
        for shelf in shelves:
            for name in (*SCHEMAS, TRAINED):
                for leftover in (shelf.root / name).glob(UNFINISHED):
                    leftover.unlink()
        for table in SCHEMAS:
            empty = self._shelf.path(table, EMPTY_BATCH)
            if not empty.exists() or not _readable(self._shelf, table, EMPTY_BATCH):
                self._shelf.write(table, EMPTY_BATCH, from_rows(table, []))

    def add(self, tables: Tables) -> None:
        for table, rows in tables.items():
            self._waiting[table].append(rows)
            self._waiting_bytes += rows.get_total_buffer_size()

    def add_stage(self, stage_id: str, blob: bytes) -> None:
        with whole_file(stage_path(self.folder, stage_id)) as file:
            file.write(blob)
        self._note_stages([stage_id])

    def flush_if_due(self) -> None:
        if time.monotonic() - self._written_at >= BATCH_SECONDS or self._waiting_bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            waiting, self._waiting, self._waiting_bytes = self._waiting, defaultdict(list), 0
            self._write(self._shelf, {table: pa.concat_tables(parts) for table, parts in waiting.items()})
            self._written_at = time.monotonic()

    def mirror_cells(self, wanted: Mapping[str, Mapping[str, str]]) -> None:
        """Make the tables hold the stored results of `wanted` and nothing else.

        `wanted` maps a cell id to its `definition` and its labels, `method` and `dataset`.
        """
        definitions = {cell_id: cell["definition"] for cell_id, cell in wanted.items()}
        inventory = take_inventory(self.folder)
        moves = plan_moves(inventory, definitions)
        for batch, cells in _by_batch(moves.outdated).items():
            tables = self._read_cells(batch, {cell.cell_id for cell in cells})
            self._write(shelf_of(self.folder, True), tables)
        self._prune(
            False, keep=lambda cell: cell.cell_id in moves.kept and definitions[cell.cell_id] == cell.definition
        )

        by_definition = {cell.definition: cell for cell in take_inventory(self.folder).cells.values()}
        copies: dict[StoredCell, list[str]] = defaultdict(list)
        for cell_id, definition in moves.reusable.items():
            copies[by_definition[definition]].append(cell_id)
        for batch, sources in _by_batch(copies).items():
            tables = self._read_cells(batch, {source.cell_id for source in sources})
            for source in sources:
                for cell_id in copies[source]:
                    self.add(_relabelled(_of_cells(tables, [source.cell_id]), {"cell_id": cell_id, **wanted[cell_id]}))
            self.flush()
        self._prune(True, keep=lambda cell: definitions.get(cell.cell_id) != cell.definition)

    def mirror_stages(self, stage_ids: Collection[str]) -> None:
        """Make the `stages` table list exactly these stored stages. The files of all others stay in `trained`."""
        listed = self.keep_rows("stages", "stage_id", stage_ids)
        self._note_stages(sorted(set(stage_ids) - listed))
        self.flush()

    def keep_rows(self, table: str, column: str, values: Collection[str]) -> set[str]:
        """Leave one row for each of `values` that `table` has, and no others. Returns those that it has."""
        allowed, found = set(values), set[str]()
        for batch in self._shelf.batches(table):
            rows = self._shelf.read(table, batch) if _readable(self._shelf, table, batch) else from_rows(table, [])
            keep = [value in allowed and value not in found for value in rows[column].to_pylist()]
            kept = rows.filter(pa.array(keep, pa.bool_()))
            found.update(kept[column].to_pylist())
            if keep and all(keep):
                continue
            if any(keep):
                self._write(self._shelf, {table: kept})
            self._shelf.remove(table, batch)
        return found

    def replace_rows(self, table: str, rows: list[dict[str, Any]]) -> None:
        old, new = self._shelf.batches(table), from_rows(table, rows)
        if len(old) == 1 and _readable(self._shelf, table, old[0]) and self._shelf.read(table, old[0]).equals(new):
            return
        self._write(self._shelf, {table: new})
        for batch in old:
            self._shelf.remove(table, batch)

    def _note_stages(self, stage_ids: list[str]) -> None:
        rows = [row for stage_id in stage_ids if (row := stage_row(self.folder, stage_id))]
        if rows:
            self.add({"stages": from_rows("stages", rows)})

    def _write(self, shelf: Shelf, tables: Tables) -> None:
        batch = next(self._numbers)
        # A cell is finished once it is in `cells`, so that table comes last.
        for table in sorted(tables, key=lambda name: name == "cells"):
            shelf.write(table, batch, tables[table])

    def _read_cells(self, batch: tuple[bool, int], cell_ids: Collection[str]) -> Tables:
        shelf = shelf_of(self.folder, batch[0])
        return _of_cells({table: shelf.read(table, batch[1]) for table in CELL_TABLES}, cell_ids)

    def _prune(self, superseded: bool, keep: Callable[[StoredCell], bool]) -> None:
        """Drop the other cells from a shelf, with second copies and the rows of cells that never finished."""
        shelf, inventory = shelf_of(self.folder, superseded), take_inventory(self.folder)
        kept = _by_batch(cell for cell in inventory.cells.values() if cell.superseded == superseded and keep(cell))
        for batch in sorted({batch for table in CELL_TABLES for batch in shelf.batches(table)}):
            cell_ids = [cell.cell_id for cell in kept.get((superseded, batch), [])]
            if cell_ids and len(cell_ids) == inventory.sizes[superseded, batch]:
                continue
            if cell_ids:
                self._write(shelf, self._read_cells((superseded, batch), cell_ids))
            damaged = (superseded, batch) not in inventory.sizes and shelf.path("cells", batch).exists()
            for table in reversed(CELL_TABLES):
                (shelf.set_aside if damaged else shelf.remove)(table, batch)


def _readable(shelf: Shelf, table: str, batch: int) -> bool:
    try:
        shelf.read(table, batch)
    except InputError:
        return False
    return True


def _by_batch(cells: Iterable[StoredCell]) -> dict[tuple[bool, int], list[StoredCell]]:
    batches = defaultdict(list)
    for cell in cells:
        batches[cell.superseded, cell.batch].append(cell)
    return batches


def _of_cells(tables: Tables, cell_ids: Collection[str]) -> Tables:
    return {table: rows.filter(pc.field("cell_id").isin(list(cell_ids))) for table, rows in tables.items()}


def _relabelled(tables: Tables, labels: Mapping[str, str]) -> Tables:
    result = {}
    for table, rows in tables.items():
        for column in set(labels) & set(rows.column_names):
            rows = rows.set_column(rows.column_names.index(column), column, pa.repeat(labels[column], len(rows)))
        result[table] = rows
    return result
