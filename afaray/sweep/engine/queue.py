"""Decides which cell may start. A cell starts only when each of its stages exists or is its own to compute."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from afaray.methods.stages import Stage, View
from afaray.sweep.plan.cells import Cell
from afaray.sweep.plan.estimate import first_seeds, kind_of
from afaray.sweep.spec.schema import Resources

Offer = tuple[Cell, list[Stage]]

_CELLS_LOOKED_AHEAD = 512


@dataclass(frozen=True)
class Failure:
    stage: str
    error: str
    traceback: str = ""
    output: str = ""


@dataclass(frozen=True)
class Broken:
    """A stage that failed. The cells that need it fail too, without trying it again."""

    stage_id: str
    failure: Failure
    timeout: float = math.inf
    """If it ran out of time, cells that allow more still try."""


class CellQueue:
    def __init__(
        self, cells: Collection[Cell], stored: Iterable[str], leaders: Mapping[str, Cell] | None = None
    ) -> None:
        """A cell that has one of the `leaders` waits until that has ended."""
        # One queue for each size, so that cells that wait for a GPU hold up no others.
        self._ready: dict[Resources, deque[Cell]] = defaultdict(deque)
        self._followers: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            if leaders and cell.id in leaders:
                self._followers[leaders[cell.id].id].append(cell)
            else:
                self._ready[cell.resources].append(cell)
        self._early = first_seeds(cells)
        self._memos: dict[str, Any] = {}
        self._enlarged: dict[tuple[str, str], Resources] = {}
        self._stored = set(stored)
        self._owners: dict[str, Cell] = {}
        self._parked: dict[str, list[Cell]] = defaultdict(list)
        self._broken: dict[str, Broken] = {}
        self._doomed: list[tuple[Cell, Failure]] = []

    @property
    def exhausted(self) -> bool:
        """Whether every cell has started or failed."""
        return not self._parked and not self._followers and not any(self._ready.values())

    def offer(self, resources: Resources) -> Offer | None:
        """The next cell of this size that can start, and the stages that it now owns, in order."""
        ready = self._ready[resources]
        while ready:
            cell = ready.popleft()
            missing = [stage for stage in cell.stages() if stage.id not in self._stored]
            known = [self._broken[stage.id] for stage in missing if stage.id in self._broken]
            if broken := next((each for each in known if (cell.timeout or math.inf) <= each.timeout), None):
                self._doomed.append((cell, broken.failure))
                self.cell_ended(cell)
            elif busy := next((stage for stage in missing if stage.id in self._owners), None):
                self._parked[busy.id].append(cell)
            else:
                return self._claim(cell)
        return None

    def _claim(self, cell: Cell) -> Offer:
        missing = [stage for stage in cell.stages() if stage.id not in self._stored]
        self._owners |= {stage.id: cell for stage in missing}
        return cell, missing

    def exchange(self, offer: Offer, resources: Resources, view: View) -> Offer:
        """For a worker that has just been on `view`, and still holds its split and its memos: a cell of that view.

        `offer` stands if there is none, or if the first seed would have to wait.
        """
        offered, ready = offer[0], self._ready[resources]
        if offered.view == view:
            return offer
        for place, cell in enumerate(islice(ready, _CELLS_LOOKED_AHEAD)):
            if cell.view.seed != view.seed or cell.view != view:
                continue
            is_free = not any(stage.id in self._owners or stage.id in self._broken for stage in cell.stages())
            if is_free and (cell.id in self._early or offered.id not in self._early):
                del ready[place]
                self.try_again(offered)
                return self._claim(cell)
        return offer

    def stage_stored(self, stage_id: str) -> None:
        self._stored.add(stage_id)
        self._release(stage_id)

    def leads(self, cell: Cell) -> bool:
        return cell.id in self._followers

    def cell_ended(self, cell: Cell, memo: Any = None) -> None:
        """Its followers come next, so that few memos are held at a time. If it failed, they go without one."""
        for follower in reversed(self._followers.pop(cell.id, [])):
            self._memos[follower.id] = memo
            self._ready[self._size_of(follower)].appendleft(follower)

    def take_memo(self, cell: Cell) -> Any:
        return self._memos.pop(cell.id, None)

    def cell_failed(self, cell: Cell, broken: Broken | None = None) -> None:
        """Free the cell's stages."""
        if broken:
            self._broken[broken.stage_id] = broken
        for stage_id in [stage_id for stage_id, owner in self._owners.items() if owner is cell]:
            self._release(stage_id)

    def try_again(self, cell: Cell) -> None:
        self.cell_failed(cell)
        self._ready[self._size_of(cell)].appendleft(cell)

    def enlarge(self, cell: Cell, resources: Resources) -> None:
        """From now on the cells of its method and data set ask for at least this."""
        before = self._size_of(cell)
        if resources.cpus > before.cpus:
            self._enlarged[kind_of(cell)] = resources
            for each in self._ready.pop(before, ()):
                self._ready[self._size_of(each)].append(each)

    def _size_of(self, cell: Cell) -> Resources:
        return self._enlarged.get(kind_of(cell), cell.resources)

    def take_doomed(self) -> list[tuple[Cell, Failure]]:
        doomed, self._doomed = self._doomed, []
        return doomed

    def _release(self, stage_id: str) -> None:
        self._owners.pop(stage_id, None)
        for cell in reversed(self._parked.pop(stage_id, [])):
            self._ready[self._size_of(cell)].appendleft(cell)
