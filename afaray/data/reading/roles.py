"""The columns that are not for sale: the class, the unit of `split_by` and the side of a fixed split."""

import numpy as np
import pandas as pd
import pyarrow as pa

from afaray.data.reading.columns import ColumnReader
from afaray.data.reading.dialect import Dialect
from afaray.data.reading.limits import MOST_CLASSES
from afaray.data.reading.numbers import read_numbers
from afaray.data.reading.sheet import Sheet
from afaray.data.reading.text import CODE, folded
from afaray.data.splits import FEWEST_ROWS_PER_CLASS, TEST, TRAIN, VALIDATION
from afaray.data.units import stems_of
from afaray.errors import InputError

_MOST_GRADES = 20
_SIDES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], TEST),
}


def labelled(sheet: Sheet, reader: ColumnReader, target: str) -> np.ndarray:
    """[rows] bool. Refuses a target that is a measurement."""
    texts, start = reader.texts(target), f"{sheet.name}, column {target!r}"
    if texts.distinct.empty:
        raise InputError(f"{start}: no row has a class. Choose another target.", ("target",))
    counts, numbers = texts.counts(), read_numbers(pa.array(texts.distinct.head(MOST_CLASSES + 1)).cast(pa.string()))
    rare = (counts < FEWEST_ROWS_PER_CLASS).mean()
    fractions = (numbers.values(".")[numbers.found] % 1 != 0).any()
    many = len(counts) > _MOST_GRADES and (fractions or rare > 0.2)
    if numbers.found.mean() > 0.9 and (many or (fractions and rare > 0.5)):
        raise sheet.fault(
            target,
            texts.codes >= 0,
            f"is one of {len(counts):,} different numbers, so the target is continuous, and afaray predicts classes. "
            "Cut it into classes, or choose another target.",
            ("target",),
        )
    if len(counts) > MOST_CLASSES:
        raise InputError(
            f"{start}: it has {len(counts):,} classes, and the limit is {MOST_CLASSES:,}. Choose another target.",
            ("target",),
        )
    return texts.codes >= 0


def unlabelled_notes(sheet: Sheet, dialect: Dialect, target: str, kept: np.ndarray) -> list[str]:
    if kept.all():
        return []
    note = f"rows without a label are dropped: {(~kept).sum():,} of {len(kept):,}, the first at "
    note += f"{sheet.where(int(kept.argmin()))}."
    texts = ColumnReader(sheet.keep(~kept), dialect).cells(target)
    if not texts.distinct.empty:
        counts = texts.counts()
        note += (
            f" Of these, {counts.max():,} say {texts.distinct.iloc[counts.argmax()]!r}. "
            f"If that is a class, list {target!r} under 'verbatim'."
        )
    return [note]


def check_classes(sheet: Sheet, target: str, classes: tuple[str, ...], labels: np.ndarray) -> None:
    if len(classes) < 2:
        problem = (
            "is the class of every row, and with one class only there is nothing to predict. Choose another target."
        )
        raise sheet.fault(target, labels >= 0, problem, ("target",))
    if (rare := np.bincount(labels)[labels] < FEWEST_ROWS_PER_CLASS).any():
        # 'empty_values' holds for every column, so a number there would also empty measurements.
        is_number = CODE.fullmatch(classes[labels[rare.argmax()]])
        fix = "remove its rows" if is_number else "list it under 'empty_values' to leave its rows out"
        problem = (
            f"is a class of fewer than {FEWEST_ROWS_PER_CLASS} rows, too rare to split. "
            f"Merge it with another class, or {fix}."
        )
        raise sheet.fault(target, rare, problem, ("target",))


def read_units(sheet: Sheet, reader: ColumnReader, column: str) -> np.ndarray:
    """Numbered as they first appear, so that the way an id is written changes no split.

    Ids that are each row's own, such as 309_1 and 309_2, stand for the unit with which they begin.
    """
    texts = reader.texts(column)
    if (texts.codes < 0).any():
        raise sheet.fault(column, texts.codes < 0, "names no unit. Fill it in, or remove the row.", ("split_by",))
    # A spreadsheet turns 007 into 7 or 7.0. Taking two units for one leaks nothing; the reverse would.
    alike, ids = pd.factorize(texts.distinct.str.lower().str.replace(r"^0*(\d+)(?:[.,]0+)?$", r"\1", regex=True))
    if not reader.is_first_edition and (stems := stems_of(ids.tolist(), len(texts.codes))) is not None:
        alike = stems[alike]
    return pd.factorize(alike[texts.codes])[0].astype(np.int64)


def read_sides(sheet: Sheet, reader: ColumnReader, column: str, units: np.ndarray | None) -> np.ndarray:
    texts, place = reader.texts(column), ("split_column",)
    sides = texts.spread(np.array([_SIDES.get(folded(text), -1) for text in texts.distinct], np.int8), -1)
    if (sides < 0).any():
        raise sheet.fault(column, sides < 0, "names no side of the split. Write train, validation or test.", place)
    if not (sides == TEST).any():
        raise InputError(f"{sheet.name}, column {column!r}: no row says 'test'. Mark the test rows.", place)
    if units is not None and (strays := sides != sides[np.unique(units, return_index=True)[1]][units]).any():
        problem = "is not the side of an earlier row of the same 'split_by' unit. Put a unit's rows on one side."
        raise sheet.fault(column, strays, problem, place)
    return sides


def check_split(
    sheet: Sheet, target: str, labels: np.ndarray, units: np.ndarray | None, sides: np.ndarray | None
) -> None:
    """Every class must be able to reach the training rows, and the others that a seed deals."""
    dealt = slice(None) if sides is None else sides == TRAIN
    fewest = FEWEST_ROWS_PER_CLASS if sides is None else 1 if (sides == VALIDATION).any() else 2
    n_classes, owners = labels.max() + 1, np.arange(len(labels)) if units is None else units
    holders = np.bincount(np.unique((owners * n_classes + labels)[dealt]) % n_classes, minlength=n_classes)
    if (rare := holders[labels] < fewest).any():
        kind = f"{'' if sides is None else 'training '}{'rows' if units is None else 'units'}"
        problem = (
            f"is a class of {holders[labels[rare.argmax()]]} {kind}, too rare to split: it needs {fewest}. "
            "Merge it with another class, or split in another way."
        )
        raise sheet.fault(target, rare, problem, ("split_by" if sides is None else "split_column",))
