"""Turns the spec's data set entries into data sets, one for each combination of `vary`."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from afaray.data.builtin import find_built_in
from afaray.data.dataset import Dataset
from afaray.data.options import Options
from afaray.data.reading.dialect import FIRST_EDITION
from afaray.data.table import read_table
from afaray.errors import Place
from afaray.results.location import Location, whole_file
from afaray.results.manifest import KEPT_ROWS
from afaray.sweep.cells import digest
from afaray.sweep.document import Document
from afaray.sweep.kept_frames import dropping_unused, used_cells
from afaray.sweep.spec import DatasetEntry, Spec
from afaray.sweep.variants import check_labels, entry_params, variants


@dataclass(frozen=True, eq=False)
class PlannedData:
    label: str
    place: Place
    entry: DatasetEntry
    """With its label and every parameter."""
    dataset: Dataset
    key: str
    frame: pa.Table | None = None
    """Rows that came from Python. `entry.data` names the file in which a results folder keeps them."""

    @property
    def files(self) -> list[str]:
        """The user's table and price list."""
        return [path for path in (self.entry.path, self.entry.costs) if isinstance(path, str)]

    def keep_frame(self, folder: Location) -> None:
        """So that `afaray debug` and `afaray export` find the rows again. What the sweep does not use is left empty."""
        if self.frame is not None:
            with whole_file(folder / self.entry.data) as file:
                pq.write_table(used_cells(self.frame, self.entry, self.dataset), file)


def resolve_datasets(spec: Spec, document: Document) -> list[PlannedData]:
    planned: list[PlannedData] = []
    for index, entry in enumerate(spec.datasets):
        with document.at("datasets", index):
            for suffix, variant in variants(entry, Options.model_fields):
                dataset, resolved = open_dataset(variant, document)
                label = (entry.label or entry.name or _stem(entry.path or "data")) + suffix
                frame = entry.data if isinstance(entry.data, pa.Table) else None
                if frame is not None:
                    kept = {"data": KEPT_ROWS.format(len(planned))} | dropping_unused(resolved, dataset)
                    resolved = resolved.model_copy(update=kept)
                resolved, key = resolved.model_copy(update={"label": label}), digest(dataset.identity())
                planned.append(PlannedData(label, ("datasets", index), resolved, dataset, key, frame))
    check_labels(planned, document)
    return planned


def open_dataset(entry: DatasetEntry, document: Document) -> tuple[Dataset, DatasetEntry]:
    """The data set, and its entry with every parameter."""
    if entry.name is not None:
        built_in = find_built_in(entry.name)
        params = entry_params(built_in.params, entry)
        recipe = built_in.recipe(params.from_folder(document.folder))
        entry = entry.model_copy(update={"params": params.model_dump(mode="json")})
    elif entry.path is not None:
        recipe = read_table(document.folder / Path(entry.path).expanduser(), entry, entry)
    else:
        recipe = read_table(document.home / entry.data if isinstance(entry.data, str) else entry.data, entry, entry)
    pa.default_memory_pool().release_unused()  # Arrow would hold on to the memory of a large file's cells
    if entry.edition == FIRST_EDITION:
        recipe = replace(recipe, guarded=False)
    return Dataset(recipe, entry, document.folder, entry.decimal), entry


def _stem(path: str) -> str:
    return Path(re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", Path(path).name)).stem
