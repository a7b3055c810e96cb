"""The data sets of the F-Act paper (Table 2). It scores by weighted F1 and sets no budgets, so these are ours."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.loaders.common import GITHUB, UCI, Leaky, as_table, matrix_table, read_frame
from afaray.data.loaders.pbmc import PBMC
from afaray.data.options import Options
from afaray.data.profile import Profile
from afaray.data.source import Table
from afaray.data.stored import File, Shape, Stored

_NARROW_BUDGETS = (5, 10, 15)
_WIDE_BUDGETS = (10, 20, 30)
_SCIKIT_FEATURE = f"{GITHUB}/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"
_STATISTICAL_LEARNING = "https://hastie.su.domains/ElemStatLearn/datasets"
_FINANCE = (
    f"{GITHUB}/carlotacastro/200-Financial-Indicators-of-US-stocks-2014-2018-"
    "/6414443c8b9dc13c72d3096b2f667972a715975d/data/2014_cleaned.csv"
)


def _read_matlab(path: Path) -> Table:
    from scipy.io import loadmat

    arrays = loadmat(path)
    return matrix_table(arrays["X"], arrays["Y"].ravel())


def _read_usps(*paths: Path) -> Table:
    rows = np.vstack([read_frame(path, sep=r"\s+", header=None) for path in paths])
    if np.isnan(rows).any():
        raise ValueError("a row is cut short")
    return matrix_table(rows[:, 1:], rows[:, 0], "pixel")


def _read_mice_protein(path: Path) -> Table:
    frame = pd.read_excel(path, engine="calamine") if path.suffix == ".xls" else read_frame(path)
    mice = frame["MouseID"].str.split("_").str[0]
    # The three factors together are the class.
    table = as_table(frame.drop(columns=["MouseID", "Genotype", "Treatment", "Behavior"]), "class")
    return replace(table, units=pd.factorize(mice)[0].astype(np.int64))


def _read_finance(path: Path) -> Table:
    # The class is the sign of the change in price.
    return as_table(read_frame(path).drop(columns="2015 PRICE VAR [%]"), "Class", ["Sector"])


def _matlab(name: str, file: str, shape: Shape, digest: str) -> Stored[Table]:
    return Stored(name, (File(file, f"{_SCIKIT_FEATURE}/{file}", (), digest),), _read_matlab, (shape,))


COIL20 = _matlab("coil20", "COIL20.mat", Shape.of(1024, [72] * 20), "git:8f374909e08bf45766a0ec763923d955543006fd")
ISOLET = _matlab("isolet", "Isolet.mat", Shape.of(617, [60] * 26), "git:a4d64a9c58c17143784f51ca30aa2ef7ecc86147")
MADELON = _matlab("madelon", "madelon.mat", Shape.of(500, [1300] * 2), "git:6f46eeccf01415ddfea85d6554a98cfebf984810")
USPS = Stored(
    "usps",
    tuple(File(f"{name}.gz", f"{_STATISTICAL_LEARNING}/{name}.gz", (name,)) for name in ("zip.train", "zip.test")),
    _read_usps,
    (Shape.of(256, [1553, 1269, 929, 824, 852, 716, 834, 792, 708, 821]),),
)
MICE_PROTEIN = Stored(
    "mice_protein",
    (File("Data_Cortex_Nuclear.xls", f"{UCI}/342/mice+protein+expression.zip", ("Data_Cortex_Nuclear.csv.gz",)),),
    _read_mice_protein,
    (Shape.of(77, [150, 135, 150, 135, 135, 105, 135, 135]),),
)
FINANCE = Stored(
    "finance",
    (File("2014_cleaned.csv.gz", _FINANCE, ("2014_cleaned.csv",), "git:617783fafbcba39be59ee0256dde0040269bcceb"),),
    _read_finance,
    (Shape.of(62, [2174, 1614]),),
)


def _recipe(
    table: Table, budgets: tuple[int, ...], positive: str | None = None, group: str = "real", caution: str = ""
) -> Recipe:
    profile = Profile(notes=(caution,) if caution else ())
    return Recipe(table, Options(positive=positive), budgets, metric="f1_weighted", group=group, profile=profile)


def coil20(_: Params) -> Recipe:
    caution = "its scores are for new views of the same twenty objects, between views that were trained on."
    return _recipe(COIL20.load(), _WIDE_BUDGETS, caution=caution)


def isolet(_: Params) -> Recipe:
    caution = "its file does not name the speakers, so its scores are for speakers who were trained on."
    return _recipe(ISOLET.load(), _WIDE_BUDGETS, caution=caution)


def madelon(_: Params) -> Recipe:
    return _recipe(MADELON.load(), _NARROW_BUDGETS, positive="1", group="synthetic")


def usps(_: Params) -> Recipe:
    return _recipe(USPS.load(), _WIDE_BUDGETS)


def pbmc(_: Params) -> Recipe:
    return _recipe(PBMC.load(), _WIDE_BUDGETS, positive="regulatory_t")


def mice_protein(params: Leaky) -> Recipe:
    by_mouse = MICE_PROTEIN.load()
    return params.applied(_recipe(by_mouse if params.leak_free else replace(by_mouse, units=None), _NARROW_BUDGETS))


def finance(_: Params) -> Recipe:
    caution = "its outliers were treated and its gaps filled over the whole table, test rows included."
    return _recipe(FINANCE.load(), _NARROW_BUDGETS, positive="1", caution=caution)
