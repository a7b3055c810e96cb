"""Two clinical tables with Turney's prices, in Canadian dollars. A test is cheaper once one of its group is bought."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.loaders.common import UCI, as_table, read_frame
from afaray.data.options import Options
from afaray.data.source import Header, Table
from afaray.data.stored import File, Shape, Stored, content

_HEART_CATEGORIES = ["cp", "restecg", "slope", "thal"]
_DIGESTS = {
    "processed.cleveland.data": "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
    "ann-train.data": "3da53a156bda36cb0c97e9f4b6b111c9226c54c4aa00230de5604b787c47e3a6",
    "ann-test.data": "c649ea19416e78c7996cfaaa2a9e281cb597d4b075aaa68c494fc3e4ee3aa30b",
    "costs/ann-thyroid.expense": "a0b3ab6a3b5743952f2bc061d3909edc9dacbd8c6b2c286261f094c70665ceac",
    "costs/ann-thyroid.group": "97b709a689cf3818c91df2eafe95552ad257f142a931524e18ac44cfabfc959a",
}


@dataclass(frozen=True, eq=False)
class PricedTable:
    table: Table
    options: Options

    @property
    def header(self) -> Header:
        return self.table.header

    @property
    def labels(self) -> np.ndarray:
        return self.table.labels


def _entries(path: Path) -> dict[str, str]:
    """The `test: entry` lines of one of Turney's files, in the order of the table's columns."""
    lines = (line.partition(":") for line in content(path).decode().splitlines())
    return {test.strip(): entry.strip().removesuffix(".") for test, colon, entry in lines if colon}


def _read_prices(expense: Path, group: Path, positive: str | None = None) -> Options:
    full, discounted = {}, {}
    for test, entry in _entries(expense).items():
        full[test], discounted[test] = map(float, entry.split(","))
    discounts: dict[str, dict[str, float]] = {}
    for test, name in _entries(group).items():
        discounts.setdefault(name, {})[test] = discounted[test]
    return Options(costs=full, discounts=discounts, positive=positive, currency="CAD")


def _read_heart_disease(data: Path, expense: Path, group: Path) -> PricedTable:
    options = _read_prices(expense, group, positive="disease")
    frame = read_frame(data, header=None, na_values="?").set_axis([*options.costs, "class"], axis=1)
    frame["class"] = frame["class"].astype(int).gt(0).map({False: "healthy", True: "disease"})
    return PricedTable(as_table(frame, "class", _HEART_CATEGORIES), options)


def _read_thyroid(train: Path, test: Path, expense: Path, group: Path) -> PricedTable:
    options = _read_prices(expense, group)
    frame = pd.concat(read_frame(path, sep=r"\s+", header=None) for path in (train, test))
    # FTI has no price, and is computed from TT4 and T4U.
    frame = frame.set_axis([*options.costs, "FTI", "class"], axis=1).drop(columns="FTI")
    return PricedTable(as_table(frame, "class"), options)


def _files(url: str, tables: list[str], prices: str) -> tuple[File, ...]:
    names = [*tables, f"costs/{prices}.expense", f"costs/{prices}.group"]
    return tuple(File(name, url, digest=_DIGESTS.get(name)) for name in names)


HEART_DISEASE = Stored(
    "heart_disease",
    _files(f"{UCI}/45/heart+disease.zip", ["processed.cleveland.data"], "heart-disease"),
    _read_heart_disease,
    (Shape.of(13, [139, 164]),),
)
THYROID = Stored(
    "thyroid",
    _files(f"{UCI}/102/thyroid+disease.zip", ["ann-train.data", "ann-test.data"], "ann-thyroid"),
    _read_thyroid,
    (Shape.of(20, [166, 368, 6666]),),
)


def heart_disease(_: Params) -> Recipe:
    priced = HEART_DISEASE.load()
    return Recipe(priced.table, priced.options)


def thyroid(_: Params) -> Recipe:
    priced = THYROID.load()
    # One class holds 93 % of the rows, so accuracy says little.
    return Recipe(priced.table, priced.options, metric="f1_macro")
