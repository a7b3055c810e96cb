"""Turns the spec's entries into data sets and methods, one for each combination of `vary`."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from afaray.data.builtin import BUILT_IN
from afaray.data.dataset import Dataset, Recipe
from afaray.data.options import Options, expand_groups
from afaray.data.table import read_table
from afaray.errors import InputError, Place, unknown
from afaray.methods.registry import built_in_methods
from afaray.sweep.cells import MethodChoice, digest, plain_settings
from afaray.sweep.document import Document
from afaray.sweep.plugins import find_plug_in, installed_plug_ins
from afaray.sweep.spec import DatasetEntry, Entry, MethodEntry, Spec, validated, validated_params

_MOST_VARIANTS = 10_000

AnEntry = TypeVar("AnEntry", bound=Entry)


@dataclass(frozen=True, eq=False)
class PlannedData:
    label: str
    place: Place
    entry: DatasetEntry
    """With its label and every parameter."""
    dataset: Dataset
    key: str


@dataclass(frozen=True, eq=False)
class PlannedMethod:
    label: str
    place: Place
    entry: MethodEntry
    """With its label, and for a built-in method every setting."""
    choice: MethodChoice


def resolve_datasets(spec: Spec, document: Document) -> list[PlannedData]:
    planned = []
    for index, entry in enumerate(spec.datasets):
        with document.at("datasets", index):
            for suffix, variant in _variants(entry, Options.model_fields):
                dataset, resolved = open_dataset(variant, document.folder)
                label = (entry.label or entry.name or _stem(entry.path or "")) + suffix
                resolved = resolved.model_copy(update={"label": label})
                planned.append(PlannedData(label, ("datasets", index), resolved, dataset, digest(dataset.identity())))
    _check_labels(planned, document)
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
    params = _params(built_in.params, entry)
    return Dataset(built_in.recipe(params), entry), entry.model_copy(update={"params": params.model_dump(mode="json")})


def resolve_methods(spec: Spec, document: Document) -> list[PlannedMethod]:
    planned = []
    for index, entry in enumerate(spec.methods):
        with document.at("methods", index, "name"):
            reference = _reference(entry.name)
            plug_in = find_plug_in(reference, document.folder) if reference else None
        kind = plug_in.load() if plug_in else built_in_methods()[entry.name]
        name = kind.name if ":" in entry.name else entry.name
        with document.at("methods", index):
            for suffix, variant in _variants(entry, ()):
                params = plain_settings(_params(kind.Settings, variant))
                label = (entry.label or name) + suffix
                choice = MethodChoice(
                    name,
                    json.dumps(params, sort_keys=True),
                    json.dumps(variant.params),
                    kind.family,
                    kind.sharding,
                    plug_in,
                )
                resolved = variant.model_copy(update={"label": label, "params": variant.params if plug_in else params})
                planned.append(PlannedMethod(label, ("methods", index), resolved, choice))
    _check_labels(planned, document)
    return planned


def _reference(name: str) -> str | None:
    """Where a plug-in is; None for a built-in method."""
    if name in built_in_methods():
        return None
    if ":" in name:
        return name
    installed = installed_plug_ins()
    if name not in installed:
        hint = " For a method of your own, write 'file.py:Class'." if "." in name else ""
        raise InputError(unknown("method", name, [*built_in_methods(), *installed]) + hint)
    return installed[name]


def _params(model: Any, entry: Entry) -> Any:
    try:
        return validated_params(model, entry.params)
    except InputError as error:
        varied = bool(error.place) and error.place[0] in entry.vary
        raise InputError(str(error), ("vary" if varied else "params", *error.place)) from None


def _variants(entry: AnEntry, own_keys: Any) -> Iterator[tuple[str, AnEntry]]:
    """Each combination's label suffix and entry. A varied key is one of `own_keys`, or else a parameter."""
    keys = sorted(entry.vary)
    for key in keys:
        if key in entry.params or (key in own_keys and key in entry.model_fields_set):
            raise InputError(f"{key!r} is both fixed and varied. Keep one.", ("vary", key))
    combinations = list(itertools.islice(itertools.product(*(entry.vary[key] for key in keys)), _MOST_VARIANTS + 1))
    if len(combinations) > _MOST_VARIANTS:
        raise InputError(f"that is over {_MOST_VARIANTS:,} combinations. Vary fewer values.", ("vary",))
    for values in combinations:
        chosen = dict(zip(keys, values, strict=True))
        fields = entry.model_dump(exclude_unset=True)
        fields |= {key: value for key, value in chosen.items() if key in own_keys}
        fields["params"] = entry.params | {key: value for key, value in chosen.items() if key not in own_keys}
        try:
            variant = validated(type(entry), fields)
        except InputError as error:
            raise InputError(str(error), ("vary", *error.place)) from None
        yield (f"[{','.join(f'{key}={_shown(value)}' for key, value in chosen.items())}]" if chosen else ""), variant


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _stem(path: str) -> str:
    return Path(Path(path).name.removesuffix(".gz")).stem


def _check_labels(planned: Sequence[PlannedData | PlannedMethod], document: Document) -> None:
    first_place: dict[str, Place] = {}
    for item in planned:
        if item.label in first_place:
            fix = (
                "Vary each value once."
                if first_place[item.label] == item.place
                else "Give one of them another 'label'."
            )
            raise document.error(f"duplicate label {item.label!r}. {fix}", (*item.place, "label"))
        first_place[item.label] = item.place
