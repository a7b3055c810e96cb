"""The real tables of the AFABench thesis (Table A.1), with its budgets."""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from afaray.data.dataset import Recipe
from afaray.data.leaks import without
from afaray.data.loaders.common import GITHUB, UCI, Leaky, as_table, read_frame
from afaray.data.options import Options
from afaray.data.profile import Profile
from afaray.data.source import Table
from afaray.data.stored import File, Shape, Stored, content

_DYNAMIC_SELECTION = f"{GITHUB}/iancovert/dynamic-selection/e2b6f7403fdac4d217ac2ec5dea96acd60240b60/datasets"
_AFABENCH = f"{GITHUB}/Linusaronsson/AFA-Benchmark/a07c8a3b6bf2527f66853e87b1929396e08e0501/extra/data/misc"
_UNKNOWN = -999
_CKD_CATEGORIES = ["rbc", "pc", "pcc", "ba", "htn", "dm", "cad", "appet", "pe", "ane"]
_BANK_CATEGORIES = ["job", "marital", "education", "default", "housing", "loan", "contact", "month", "poutcome"]


@dataclass(frozen=True, eq=False)
class ThesisTable(Table):
    """Split into exactly the thesis's sizes: training and validation round down, and the test takes the rest."""

    @staticmethod
    def of(table: Table) -> "ThesisTable":
        return ThesisTable(table.header, table.values, table.labels)

    def sizes(self) -> tuple[int, int]:
        train, _, test = self.split(0)
        return len(train), len(test)

    def split(self, seed: int) -> list[np.ndarray]:
        parts = super().split(seed)
        if self.units is not None or self.parts is not None:
            return parts
        n_train, n_validation = len(self.labels) * 3 // 5, len(self.labels) // 5
        # The stratified parts are shuffled and at most a row off, so moving their borders keeps them stratified.
        return np.split(np.concatenate(parts), [n_train, n_train + n_validation])


def _read_physionet(path: Path) -> Table:
    return as_table(read_frame(path), "Outcome", ["ICUType"])


def _read_actg175(path: Path) -> Table:
    return as_table(read_frame(path).drop(columns="pidnum"), "cid", ["trt", "strat"])


def _read_ckd(path: Path) -> Table:
    """UCI's CSV, or its ARFF file, whose stray tabs and commas no ARFF reader takes."""
    text = re.sub(r"[ \t\r]", "", content(path).decode())
    if "@data" in text:
        head, rows = text.split("@data")
        names = re.findall(r"@attribute'(\w+)'", head)
        text = ",".join(names) + re.sub(r",+(?=,|$)", "", rows, flags=re.MULTILINE)
    return as_table(pd.read_csv(io.StringIO(text), na_values="?"), "class", _CKD_CATEGORIES)


def _read_bank_marketing(path: Path) -> Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive, archive.open("bank-full.csv") as member:
            return as_table(pd.read_csv(member, sep=";"), "y", _BANK_CATEGORIES)
    return as_table(read_frame(path, sep=";"), "y", _BANK_CATEGORIES)


def _read_diabetes(path: Path) -> Table:
    return as_table(read_frame(path), "Outcome")


def _read_miniboone(path: Path) -> Table:
    """The thesis's CSV, or UCI's text, whose first line counts the signal rows and then the background rows."""
    text = io.BytesIO(content(path))
    first_line = text.readline()
    if b"Outcome" in first_line:
        text.seek(0)
        return as_table(pd.read_csv(text), "Outcome")
    frame = pd.read_csv(text, sep=r"\s+", header=None).rename(columns=lambda place: f"Feature {place + 1}")
    return as_table(frame.assign(Outcome=np.repeat([1, 0], [int(count) for count in first_line.split()])), "Outcome")


def _csv(name: str, folder: str, digest: str, *other_names: str) -> tuple[File]:
    return (File(f"{name}.csv.gz", f"{folder}/{name}.csv", (f"{name}.csv", *other_names), digest),)


PHYSIONET = Stored(
    "physionet",
    _csv("physionet", _AFABENCH, "git:98d8715d8db8f1af5c98a5f1967c8ff7a19fe7ee"),
    _read_physionet,
    (Shape.of(41, [10_293, 1_707]),),
)
ACTG175 = Stored(
    "actg175",
    (File("data.csv", f"{UCI}/890/data.csv", (), "cf58638c7687764ccb32d037938142518293d505eec349ccec406d4d42ba9532"),),
    _read_actg175,
    (Shape.of(23, [1_618, 521]),),
)
CKD = Stored(
    "ckd",
    (File("data.csv", f"{UCI}/336/data.csv", ("chronic_kidney_disease.arff",)),),
    _read_ckd,
    (Shape.of(24, [250, 150]),),
)
BANK_MARKETING = Stored(
    "bank_marketing",
    (File("bank.zip", f"{UCI}/222/bank+marketing.zip", ("bank-full.csv",)),),
    _read_bank_marketing,
    (Shape.of(16, [39_922, 5_289]),),
)
DIABETES = Stored(
    "diabetes",
    _csv("diabetes", _DYNAMIC_SELECTION, "git:eb6b124adf8f133e193e0beaf6b30cf543251dcd"),
    _read_diabetes,
    (Shape(columns=45, rows=92_062, classes=3),),
)
MINIBOONE = Stored(
    "miniboone",
    _csv("miniboone", _DYNAMIC_SELECTION, "git:1c2bee82e8d5d8ca5c1e238c5322456610c63ef6", "MiniBooNE_PID.txt"),
    _read_miniboone,
    (Shape.of(50, [93_565, 36_499]),),
)


def physionet(params: Leaky) -> Recipe:
    table = ThesisTable.of(PHYSIONET.load())
    if params.leak_free:
        # MechVent is 1 or blank, and a blank means no.
        np.nan_to_num(table.values[:, table.header.columns.index("MechVent")], copy=False)
    return params.applied(Recipe(table, Options(positive="1"), (5, 10, 15), metric="f1_macro"))


def actg175(params: Leaky) -> Recipe:
    table = without(ThesisTable.of(ACTG175.load()), ["time"] * params.leak_free)
    return params.applied(Recipe(table, Options(positive="1"), (3, 5, 10)))


def ckd(params: Leaky) -> Recipe:
    return params.applied(Recipe(ThesisTable.of(CKD.load()), Options(positive="ckd"), (2, 4, 7)))


def bank_marketing(params: Leaky) -> Recipe:
    table = without(ThesisTable.of(BANK_MARKETING.load()), ["duration"] * params.leak_free)
    profile = Profile(notes=("its rows are in date order and the share of 'yes' drifts, which a random split hides.",))
    return params.applied(Recipe(table, Options(positive="yes"), (2, 4, 7), metric="f1_macro", profile=profile))


def diabetes(params: Leaky) -> Recipe:
    profile = Profile(
        notes=("it comes imputed over all rows, and its class 1 seems to hold those who were never tested.",)
    )
    return params.applied(Recipe(ThesisTable.of(DIABETES.load()), Options(), (5, 10, 15), profile=profile))


def miniboone(params: Leaky) -> Recipe:
    table = ThesisTable.of(MINIBOONE.load())
    if params.leak_free:
        table.values[table.values == _UNKNOWN] = np.nan
    return params.applied(Recipe(table, Options(positive="1"), (5, 10, 15)))
