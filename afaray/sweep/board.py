"""Decides which cell may start. A cell starts only when each of its stages exists or is its own to compute."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from afaray.sweep.cells import Cell, Stage


@dataclass(frozen=True)
class Failure:
    stage: str
    error: str
    traceback: str = ""
    output: str = ""


class Board:
    def __init__(self, cells: Iterable[Cell], stored: Iterable[str]) -> None:
        self._ready = deque(cells)
        self._stored = set(stored)
        self._owners: dict[str, Cell] = {}
        self._parked: dict[str, list[Cell]] = defaultdict(list)
        self._broken: dict[str, Failure] = {}
        self._doomed: list[tuple[Cell, Failure]] = []

    @property
    def exhausted(self) -> bool:
        """Whether every cell has started or failed."""
        return not self._ready and not self._parked

    def offer(self) -> tuple[Cell, list[Stage]] | None:
        """The next cell that can start, and the stages that it now owns, in order. None if all have to wait."""
        while self._ready:
            cell = self._ready.popleft()
            missing = [stage for stage in cell.stages() if stage.id not in self._stored]
            if failure := next((self._broken[stage.id] for stage in missing if stage.id in self._broken), None):
                self._doomed.append((cell, failure))
            elif busy := next((stage for stage in missing if stage.id in self._owners), None):
                self._parked[busy.id].append(cell)
            else:
                self._owners |= {stage.id: cell for stage in missing}
                return cell, missing
        return None

    def stage_stored(self, stage_id: str) -> None:
        self._stored.add(stage_id)
        self._release(stage_id)

    def cell_failed(self, cell: Cell, broken: tuple[str, Failure] | None = None) -> None:
        """Free the cell's stages. Cells that need the `broken` one fail too, without trying it again."""
        if broken:
            self._broken[broken[0]] = broken[1]
        for stage_id in [stage_id for stage_id, owner in self._owners.items() if owner is cell]:
            self._release(stage_id)

    def take_doomed(self) -> list[tuple[Cell, Failure]]:
        doomed, self._doomed = self._doomed, []
        return doomed

    def _release(self, stage_id: str) -> None:
        del self._owners[stage_id]
        self._ready.extendleft(reversed(self._parked.pop(stage_id, [])))
