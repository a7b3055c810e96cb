"""What the work left will cost, judged from the work that a folder holds."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from afaray.methods.stages import Stage
from afaray.results.files import DamagedFile, TableFolder
from afaray.results.inventory import stage_sizes, table_folder_of
from afaray.results.location import Location, for_each
from afaray.results.schema import CELL_TABLES
from afaray.sweep.plan.cells import Cell, MethodChoice
from afaray.sweep.plan.resume import FolderState

# Stand-ins for the seconds of a method's stage where nothing like it has been timed. Only their order matters.
_TYPICAL_SECONDS = {"rl": 100.0, "planning": 30.0, "myopic": 20.0}
_OTHER_SECONDS = 5.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    size: float
    """Bytes in the folder."""


class Timings:
    """The mean cost of the stored stages or cells that are most like a given one."""

    def __init__(self, planned: Mapping[str, Stage], folder: Location) -> None:
        self._sums: dict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
        sizes = stage_sizes(folder)
        for rows in _rows(TableFolder(folder), "stages", ["stage_id", "name", "seconds"]).values():
            for row in rows:
                stage = planned.get(row["stage_id"])
                kinds = _kinds_of_stage(stage) if stage else [("stage", row["name"])]
                self._add(kinds, row["seconds"], sizes.get(row["stage_id"], 0))
        for table_folder in (table_folder_of(folder, superseded) for superseded in (False, True)):
            file_sizes = [table_folder.sizes(table) for table in CELL_TABLES]
            for batch, rows in _rows(
                table_folder, "cells", ["method_name", "dataset", "method", "eval_seconds"]
            ).items():
                size = sum(table.get(batch, 0) for table in file_sizes)
                for row in rows:
                    kinds = _kinds_of_cell(row["method_name"], row["dataset"], row["method"])
                    self._add(kinds, row["eval_seconds"], size / len(rows))

    @property
    def empty(self) -> bool:
        return not self._sums

    def of_stage(self, stage: Stage) -> Cost | None:
        return self._mean(_kinds_of_stage(stage))

    def of_evaluation(self, cell: Cell) -> Cost | None:
        return self._mean(_kinds_of_cell(cell.method.name, cell.coordinates["dataset"], cell.coordinates["method"]))

    def _add(self, kinds: Iterable[Hashable], seconds: float | None, size: float) -> None:
        for kind in kinds:
            self._sums[kind] = [a + b for a, b in zip(self._sums[kind], (seconds or 0, size, 1), strict=True)]

    def _mean(self, kinds: Iterable[Hashable]) -> Cost | None:
        for kind in kinds:
            if kind in self._sums:
                seconds, size, count = self._sums[kind]
                return Cost(seconds / count, size / count)
        return None


def in_running_order(cells: list[Cell], stored: set[str], timings: Timings) -> list[Cell]:
    """One seed of everything, for an early answer, and then the others.

    In each half the longest come first: a long stage that starts last would leave the cluster idle.
    """
    first = first_seeds(cells)

    def length(cell: Cell) -> int:
        """Within a factor of two, cells count as equal: those of one split then stay together."""
        typical = _TYPICAL_SECONDS.get(cell.method.family, _OTHER_SECONDS)
        costs = [timings.of_stage(stage) for stage in cell.method_stages() if stage.id not in stored]
        evaluation = timings.of_evaluation(cell) or Cost(typical / 10, 0)
        return int(math.log2(1 + sum(cost.seconds if cost else typical for cost in costs) + evaluation.seconds))

    return sorted(cells, key=lambda cell: (cell.id not in first, -length(cell), cell.view.seed, cell.view.data))


def first_seeds(cells: Collection[Cell]) -> set[str]:
    """The ids of the cells that have the lowest seed of their method and data set."""
    lowest: dict[tuple[str, str], int] = {}
    for cell in cells:
        lowest[kind_of(cell)] = min(cell.view.seed, lowest.get(kind_of(cell), cell.view.seed))
    return {cell.id for cell in cells if cell.view.seed == lowest[kind_of(cell)]}


def kind_of(cell: Cell) -> tuple[str, str]:
    """Cells of one method and data set take about the same time and memory."""
    return cell.coordinates["method"], cell.coordinates["dataset"]


def describe_work_left(folder_state: FolderState, folder: Location) -> str:
    """For `afaray plan`: the CPU-hours and disk still needed. Empty if there is nothing to do."""
    if not folder_state.to_do and not folder_state.to_repair:
        return ""
    timings, counted = Timings(folder_state.stages, folder), set(folder_state.stored_stages)
    if timings.empty:
        return "No timings yet. For an estimate of CPU-hours and disk, run a part first, such as --only seed=0."
    seconds = size = 0.0
    untimed: dict[str, None] = {}
    for cells, evaluated in ((folder_state.to_do, True), (folder_state.to_repair, False)):
        for cell in cells:
            stages = [stage for stage in cell.stages() if stage.id not in counted]
            counted.update(stage.id for stage in stages)
            costs = [*map(timings.of_stage, stages), *([timings.of_evaluation(cell)] if evaluated else [])]
            seconds += cell.resources.cpus * sum(cost.seconds for cost in costs if cost)
            size += sum(cost.size for cost in costs if cost)
            if None in costs:
                untimed[cell.coordinates["method"]] = None
    disk = f"{_rounded(size / 1e9)} GB" if size >= 1e9 else f"{_rounded(size / 1e6)} MB"
    text = f"Still needed, by the folder's timings: about {_rounded(seconds / 3600)} CPU-hours and {disk} of disk."
    return text + (f" That leaves out untimed work of {', '.join(untimed)}." if untimed else "")


def _rounded(amount: float) -> str:
    return f"{float(f'{amount:.2g}'):,f}".rstrip("0").rstrip(".")


def _kinds_of_stage(stage: Stage) -> list[Hashable]:
    """From the most alike to the least."""
    settings = stage.origin.params if isinstance(stage.origin, MethodChoice) else None
    kind = ("stage", stage.name, stage.view.data, settings, stage.budget.limit)
    return [kind[:length] for length in (5, 4, 3, 2)]


def _kinds_of_cell(method_name: str, dataset: str, label: str) -> list[Hashable]:
    kind = ("cell", method_name, dataset, label)
    return [kind[:length] for length in (4, 3, 2)]


def _rows(table_folder: TableFolder, table: str, columns: list[str]) -> dict[int, list[dict[str, Any]]]:
    batches = table_folder.batches(table)
    return dict(
        zip(
            batches,
            for_each(table_folder.root, partial(_sound_rows, table_folder, table, columns), batches),
            strict=True,
        )
    )


def _sound_rows(table_folder: TableFolder, table: str, columns: list[str], batch: int) -> list[dict[str, Any]]:
    with suppress(DamagedFile):
        return table_folder.read(table, batch, columns).to_pylist()
    return []
