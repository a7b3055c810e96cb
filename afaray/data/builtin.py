"""The data sets that load by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from afaray.data import imagenette
from afaray.data.cube import Cube, CubeNm, CubeNmNoiseless, CubeNuc
from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.loaders import f_act, mnist, pbmc, priced, thesis
from afaray.data.loaders.common import Leaky
from afaray.data.noisy_xor import NoisyXor
from afaray.data.options import Options
from afaray.data.source import Header, Table
from afaray.data.stored import Stored
from afaray.errors import InputError, unknown


@dataclass(frozen=True)
class BuiltIn:
    summary: str
    params: type[Params]
    recipe: Callable[[Any], Recipe]
    stored: Stored[Any] | None = None
    """Its files, unless it is generated or comes with scikit-learn."""


def _cube(source: Cube) -> Recipe:
    return Recipe(source, Options(), (3, 5, 10), group="synthetic")


def _cube_nuc(source: CubeNuc) -> Recipe:
    return Recipe(source, Options(costs=source.costs()), (2, 4, 7), group="synthetic")


def _cube_nm(source: CubeNm) -> Recipe:
    costs = dict.fromkeys(source.context_columns, 1 / source.contexts)
    options = Options(groups={"context": source.context_columns}, costs=costs, default_cost=1)
    return Recipe(source, options, (3, 5, 7, 10, 14), group="cube_nm")


def _noisy_xor(source: NoisyXor) -> Recipe:
    options = Options(costs={"x1": 1, "x2": 1, "x3": 2})
    rule = source.chances_of_missing if source.rule else None
    return Recipe(source, options, (2,), group="synthetic", training_rule=rule)


def _scikit_learn(name: str) -> Table:
    from sklearn import datasets  # slow to import, and only these two sets need it

    bunch = getattr(datasets, f"load_{name}")()
    header = Header.numeric([str(name) for name in bunch.feature_names], [str(name) for name in bunch.target_names])
    return Table(header, bunch.data.astype(np.float32), bunch.target.astype(np.int64))


def _breast_cancer(_: Params) -> Recipe:
    return Recipe(_scikit_learn("breast_cancer"), Options(positive="malignant"), (2, 4, 7))


def _digits(_: Params) -> Recipe:
    return Recipe(_scikit_learn("digits"), Options(), (5, 10, 15))


BUILT_IN = {
    "cube": BuiltIn("8 classes; 10 informative columns and 10 of noise", Cube, _cube),
    "cube_nuc": BuiltIn("CUBE's informative columns twice, cheap and dear", CubeNuc, _cube_nuc),
    "cube_nm": BuiltIn("A context says which block of columns is informative", CubeNm, _cube_nm),
    "cube_nm_noiseless": BuiltIn("CUBE-NM without noise", CubeNmNoiseless, _cube_nm),
    "noisy_xor": BuiltIn("The class is x1 XOR x2; x3 is a dear and very noisy copy of it", NoisyXor, _noisy_xor),
    "mnist": BuiltIn("60,000 handwritten digits, 784 pixels", mnist.Patches, mnist.mnist, mnist.MNIST),
    "fashion_mnist": BuiltIn("60,000 garments, 784 pixels", mnist.Patches, mnist.fashion_mnist, mnist.FASHION_MNIST),
    "diabetes": BuiltIn("Diabetes in NHANES: 92,062 people, 45 columns", Leaky, thesis.diabetes, thesis.DIABETES),
    "physionet": BuiltIn(
        "Death in intensive care: 12,000 stays, 41 columns", Leaky, thesis.physionet, thesis.PHYSIONET
    ),
    "miniboone": BuiltIn("Neutrinos: 130,064 events, 50 columns", Leaky, thesis.miniboone, thesis.MINIBOONE),
    "actg175": BuiltIn("An HIV trial: 2,139 patients, 22 columns", Leaky, thesis.actg175, thesis.ACTG175),
    "ckd": BuiltIn("Chronic kidney disease: 400 patients, 24 columns", Leaky, thesis.ckd, thesis.CKD),
    "bank_marketing": BuiltIn("45,211 sales calls, 15 columns", Leaky, thesis.bank_marketing, thesis.BANK_MARKETING),
    "imagenette": BuiltIn(
        "13,394 photographs of 10 classes, in 196 patches",
        imagenette.ImagenetteParams,
        imagenette.imagenette,
        imagenette.IMAGENETTE,
    ),
    "coil20": BuiltIn("1,440 views of 20 objects, 1,024 pixels", Params, f_act.coil20, f_act.COIL20),
    "isolet": BuiltIn("1,560 spoken letters, 617 columns", Params, f_act.isolet, f_act.ISOLET),
    "pbmc": BuiltIn("Two kinds of T cell: 1,038 cells, 21,932 genes", Params, f_act.pbmc, pbmc.PBMC),
    "usps": BuiltIn("9,298 handwritten digits, 256 pixels", Params, f_act.usps, f_act.USPS),
    "finance": BuiltIn(
        "3,788 stocks, 62 columns; a stand-in for the paper's table", Params, f_act.finance, f_act.FINANCE
    ),
    "madelon": BuiltIn("2,600 rows; 20 of 500 columns carry signal, jointly", Params, f_act.madelon, f_act.MADELON),
    "mice_protein": BuiltIn("72 mice measured 15 times, 77 proteins", Leaky, f_act.mice_protein, f_act.MICE_PROTEIN),
    "heart_disease": BuiltIn(
        "303 patients, 13 tests at real prices", Params, priced.heart_disease, priced.HEART_DISEASE
    ),
    "thyroid": BuiltIn("7,200 patients, 20 tests at real prices", Params, priced.thyroid, priced.THYROID),
    "breast_cancer": BuiltIn("Wisconsin diagnostic: 569 tumours, 30 columns", Params, _breast_cancer),
    "digits": BuiltIn("1,797 handwritten digits, 64 pixels", Params, _digits),
}


def find_built_in(name: str) -> BuiltIn:
    if name not in BUILT_IN:
        hint = " For a table of your own, write {path: FILE, target: COLUMN}." if "." in name else ""
        raise InputError(unknown("data set", name, BUILT_IN) + hint, ("name",))
    return BUILT_IN[name]
