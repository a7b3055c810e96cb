"""Data sets and trained stages in Ray's object store, from where each crosses to a node once."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import ray

from afaray.data.dataset import Dataset
from afaray.results.inventory import read_stage
from afaray.results.location import Location

_STAGE_BYTES_KEPT = 256 << 20


class Supplies:
    def __init__(self, datasets: Mapping[str, Dataset], folder: Location) -> None:
        self._datasets, self._folder = datasets, folder
        self._dataset_references: dict[str, Any] = {}
        self._stages: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._stage_bytes = 0

    def dataset(self, key: str) -> Any:
        if key not in self._dataset_references:
            self._dataset_references[key] = ray.put(self._datasets[key])
        return self._dataset_references[key]

    def stage(self, stage_id: str) -> Any | None:
        """None if its file has gone missing or been damaged."""
        if stage_id not in self._stages:
            if (blob := read_stage(self._folder, stage_id)) is None:
                return None
            self._stage_bytes += len(blob)
            while self._stages and self._stage_bytes > _STAGE_BYTES_KEPT:
                self._stage_bytes -= self._stages.popitem(last=False)[1][1]
            self._stages[stage_id] = ray.put(blob), len(blob)
        self._stages.move_to_end(stage_id)
        return self._stages[stage_id][0]
