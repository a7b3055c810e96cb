"""Opens a spec, checks its keys, and expands each `vary`. All later steps work from the result."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Generic

from afaray.data.builtin import BuiltIn, find_built_in
from afaray.data.generator import Params
from afaray.data.options import Options
from afaray.data.validation import validated
from afaray.errors import InputError, Place
from afaray.sweep.spec.document import Document, open_document
from afaray.sweep.spec.schema import DatasetEntry, MethodEntry, Spec
from afaray.sweep.spec.variants import AnEntry, entry_params, variants

SpecSource = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Variant(Generic[AnEntry]):
    """An entry with one combination of its `vary`."""

    place: Place
    suffix: str
    """What the combination adds to the label."""
    entry: AnEntry


@dataclass(frozen=True, eq=False)
class LoadedSpec:
    spec: Spec
    document: Document
    datasets: list[Variant[DatasetEntry]]
    methods: list[Variant[MethodEntry]]


def load_spec(source: SpecSource, folder: Path | None = None) -> LoadedSpec:
    """Relative paths start from `folder`; by default from the spec's own."""
    document = open_document(source)
    document = replace(document, folder=folder or document.folder)
    with document.at():
        if not isinstance(document.content, dict):
            raise InputError("a spec is a mapping with at least the keys 'datasets' and 'methods'.")
        spec = validated(Spec, document.content)

    def expanded(key: str, entries: Sequence[AnEntry], own_keys: Collection[str]) -> list[Variant[AnEntry]]:
        found = []
        for index, entry in enumerate(entries):
            with document.at(key, index):
                found += [Variant((key, index), *each) for each in variants(entry, own_keys)]
        return found

    datasets = expanded("datasets", spec.datasets, Options.model_fields)
    return LoadedSpec(spec, document, datasets, expanded("methods", spec.methods, ("completion",)))


def built_in_of(entry: DatasetEntry) -> tuple[BuiltIn, Params]:
    assert entry.name is not None
    built_in = find_built_in(entry.name)
    return built_in, entry_params(built_in.params, entry)
