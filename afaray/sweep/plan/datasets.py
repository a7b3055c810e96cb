"""Turns the spec's entries into data sets, and says what the results keep of each."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from afaray.data.builtin import BUILT_IN, FOR_A_TABLE
from afaray.data.citations import CITATIONS
from afaray.data.dataset import Dataset, Recipe
from afaray.data.generator import Params
from afaray.data.opening import open_dataset
from afaray.data.plugged_in import GENERATORS, plugged_in_recipe
from afaray.errors import InputError, Place
from afaray.methods.stages import digest
from afaray.plugins import PlugIn
from afaray.results.location import Location, whole_file
from afaray.results.manifest import KEPT_ROWS
from afaray.sweep.plan.kept_frames import dropping_unused, used_cells
from afaray.sweep.spec.document import Document
from afaray.sweep.spec.load import LoadedSpec, built_in_of
from afaray.sweep.spec.schema import DatasetEntry
from afaray.sweep.spec.variants import check_labels, entry_params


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
    plug_in: PlugIn | None = None

    @property
    def files(self) -> list[str]:
        """The user's table or generator, and price list."""
        code = [str(path) for path in self.plug_in.files] if self.plug_in else []
        return [path for path in (self.entry.path, self.entry.costs, *code) if isinstance(path, str)]

    def keep_frame(self, folder: Location) -> None:
        """So that `afaray debug` and `afaray export` find the rows again. What the sweep does not use is left empty."""
        if self.frame is not None:
            with whole_file(folder / self.entry.data) as file:
                pq.write_table(used_cells(self.frame, self.entry, self.dataset), file)


def resolve_datasets(loaded: LoadedSpec) -> list[PlannedData]:
    planned = []
    for number, variant in enumerate(loaded.datasets):
        with loaded.document.at(*variant.place):
            dataset, entry = open_entry(variant.entry, loaded.document)
            plug_in = generator_of(entry, loaded.document)
        name = plug_in.name if plug_in else entry.name
        label = (entry.label or name or _stem(entry.path or "data")) + variant.suffix
        frame = entry.data if isinstance(entry.data, pa.Table) else None
        kept = {} if frame is None else {"data": KEPT_ROWS.format(number)} | dropping_unused(entry, dataset)
        entry = entry.model_copy(update={"label": label} | kept)
        planned.append(PlannedData(label, variant.place, entry, dataset, digest(dataset.identity()), frame, plug_in))
    check_labels(planned, loaded.document)
    return planned


def open_entry(entry: DatasetEntry, document: Document) -> tuple[Dataset, DatasetEntry]:
    """The data set, and its entry with every parameter."""
    source: Recipe | Path | pa.Table
    if entry.name is not None:
        source, params = _named_recipe(entry, document)
        entry = entry.model_copy(update={"params": params.model_dump(mode="json")})
    elif entry.path is not None:
        source = document.folder / Path(entry.path).expanduser()
    else:
        source = document.home / entry.data if isinstance(entry.data, str) else entry.data
    return open_dataset(source, entry, entry, document.folder), entry


def generator_of(entry: DatasetEntry, document: Document) -> PlugIn | None:
    """The user's generator that the entry names, if it does."""
    if entry.name is None:
        return None
    try:
        return GENERATORS.find(entry.name, document.folder, BUILT_IN)
    except InputError as error:
        is_file = "." in entry.name and ":" not in entry.name and not entry.name.endswith(".py")
        raise InputError(f"{error}{FOR_A_TABLE * is_file}", ("name",)) from None


def _named_recipe(entry: DatasetEntry, document: Document) -> tuple[Recipe, Params]:
    if (plug_in := generator_of(entry, document)) is None:
        built_in, params = built_in_of(entry)
        params = params.for_task(entry.task)
        return built_in.recipe(params.from_folder(document.folder)), params
    with plug_in.using() as kind:
        for key in entry.params:
            if key not in kind.model_fields and key in vars(kind):
                raise InputError(
                    f"{key!r} is a constant of {kind.__name__}. Annotate it, as in 'rows: int = 1000'.", ("params", key)
                )
        generator = entry_params(kind, entry)
        with plug_in.located():
            return plugged_in_recipe(plug_in, generator, entry.task), generator


def _stem(path: str) -> str:
    return Path(re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", Path(path).name)).stem


def dataset_row(data: PlannedData) -> dict[str, Any]:
    problem, image = data.dataset.problem, data.dataset.problem.image
    return {
        "dataset": data.label,
        "source": Path(data.entry.name or data.entry.path or "Python").name,
        "params": json.dumps(data.entry.params, sort_keys=True),
        "group": data.dataset.recipe.group,
        "metric": data.dataset.metric,
        "actions": problem.actions,
        "prices": problem.prices.full.tolist(),
        "currency": data.dataset.currency,
        "classes": problem.classes,
        "positive": problem.positive_class,
        "horizon": problem.horizon,
        "error_costs": None if problem.error_costs is None else problem.error_costs.tolist(),
        "image_shape": image and image.shape,
        "patch": image and image.patch,
        "cautions": data.dataset.warnings(),
        "rules": json.dumps(rules) if (rules := problem.rules.by_name(problem.actions)) else None,
        "digest": data.key,
        "citation": data.dataset.recipe.citation or CITATIONS.get(data.entry.name or ""),
        "task": problem.task.name,
        "target": problem.target and problem.target.name,
        **data.dataset.facts(),
    }
