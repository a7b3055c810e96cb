"""Turns the spec's data set entries into data sets, one for each combination of `vary`."""

from dataclasses import dataclass
from pathlib import Path

from afaray.data.builtin import BUILT_IN
from afaray.data.dataset import Dataset, Recipe
from afaray.data.options import Options, expand_groups
from afaray.data.table import read_table
from afaray.errors import InputError, Place, unknown
from afaray.sweep.cells import digest
from afaray.sweep.document import Document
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


def resolve_datasets(spec: Spec, document: Document) -> list[PlannedData]:
    planned = []
    for index, entry in enumerate(spec.datasets):
        with document.at("datasets", index):
            for suffix, variant in variants(entry, Options.model_fields):
                dataset, resolved = open_dataset(variant, document.folder)
                label = (entry.label or entry.name or _stem(entry.path or "")) + suffix
                resolved = resolved.model_copy(update={"label": label})
                planned.append(PlannedData(label, ("datasets", index), resolved, dataset, digest(dataset.identity())))
    check_labels(planned, document)
    return planned


def open_dataset(entry: DatasetEntry, folder: Path) -> tuple[Dataset, DatasetEntry]:
    """The data set, and its entry with every parameter."""
    if entry.path is not None and entry.target is not None:
        path = folder / Path(entry.path).expanduser()
        table = read_table(path, entry.target, expand_groups(entry.drop, entry.groups), entry.categorical)
        recipe = Recipe(table)
        return Dataset(recipe, entry), entry
    if entry.name not in BUILT_IN:
        hint = " For a table of your own, write {path: FILE, target: COLUMN}." if "." in str(entry.name) else ""
        raise InputError(unknown("data set", entry.name, BUILT_IN) + hint, ("name",))
    built_in = BUILT_IN[entry.name]
    params = entry_params(built_in.params, entry)
    return Dataset(built_in.recipe(params), entry), entry.model_copy(update={"params": params.model_dump(mode="json")})


def _stem(path: str) -> str:
    return Path(Path(path).name.removesuffix(".gz")).stem
