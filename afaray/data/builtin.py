"""The data sets that load by name."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from afaray.data.cube import Cube, CubeNm, CubeNmNoiseless, CubeNuc
from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.noisy_xor import NoisyXor
from afaray.data.options import Options
from afaray.data.source import Header, Table
from afaray.data.table import read_table
from afaray.errors import InputError

PHYSIONET_URL = "https://github.com/Linusaronsson/AFA-Benchmark (extra/data/misc/physionet.csv)"
_IMPUTE = Options(empty="impute")


@dataclass(frozen=True)
class BuiltIn:
    summary: str
    params: type[Params]
    recipe: Callable[[Any], Recipe]


def data_folder() -> Path:
    if folder := os.environ.get("AFARAY_DATA"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "afaray"


def _cube(source: Cube) -> Recipe:
    return Recipe(source, _IMPUTE, (3, 5, 10), group="synthetic")


def _cube_nuc(source: CubeNuc) -> Recipe:
    return Recipe(source, Options(empty="impute", costs=source.costs()), (2, 4, 7), group="synthetic")


def _cube_nm(source: CubeNm) -> Recipe:
    costs = dict.fromkeys(source.context_columns, 1 / source.contexts)
    options = Options(empty="impute", groups={"context": source.context_columns}, costs=costs, default_cost=1)
    return Recipe(source, options, (3, 5, 7, 10, 14), group="cube_nm")


def _noisy_xor(source: NoisyXor) -> Recipe:
    options = Options(empty="impute", costs={"x1": 1, "x2": 1, "x3": 2})
    rule = source.chances_of_missing if source.rule else None
    return Recipe(source, options, (2,), group="synthetic", training_rule=rule)


def _physionet(_: Params) -> Recipe:
    packed = data_folder() / "physionet" / "physionet.csv.gz"
    for path in (packed, packed.with_suffix("")):
        if path.is_file():
            table = read_table(path, "Outcome", categorical=["ICUType"])
            return Recipe(table, _IMPUTE, (5, 10, 15), metric="f1_macro")
    raise InputError(
        f"PhysioNet is not at {packed}. Get the table from {PHYSIONET_URL} and put it there (or beside it, unpacked), "
        "or set AFARAY_DATA to the folder that holds physionet/."
    )


def _scikit_learn(name: str) -> Table:
    from sklearn import datasets  # slow to import, and only these two sets need it

    bunch = getattr(datasets, f"load_{name}")()
    header = Header.numeric([str(name) for name in bunch.feature_names], [str(name) for name in bunch.target_names])
    return Table(header, bunch.data.astype(np.float32), bunch.target.astype(np.int64))


def _breast_cancer(_: Params) -> Recipe:
    return Recipe(_scikit_learn("breast_cancer"), Options(empty="impute", positive="malignant"), (2, 4, 7))


def _digits(_: Params) -> Recipe:
    return Recipe(_scikit_learn("digits"), _IMPUTE, (5, 10, 15))


BUILT_IN = {
    "cube": BuiltIn("8 classes; 10 informative columns and 10 of noise", Cube, _cube),
    "cube_nuc": BuiltIn("CUBE's informative columns twice, cheap and dear", CubeNuc, _cube_nuc),
    "cube_nm": BuiltIn("A context says which block of columns is informative", CubeNm, _cube_nm),
    "cube_nm_noiseless": BuiltIn("CUBE-NM without noise", CubeNmNoiseless, _cube_nm),
    "noisy_xor": BuiltIn("The class is x1 XOR x2; x3 is a dear and very noisy copy of it", NoisyXor, _noisy_xor),
    "physionet": BuiltIn("Death in intensive care: 12,000 stays, 41 columns", Params, _physionet),
    "breast_cancer": BuiltIn("Wisconsin diagnostic: 569 tumours, 30 columns", Params, _breast_cancer),
    "digits": BuiltIn("1,797 handwritten digits, 64 pixels", Params, _digits),
}
