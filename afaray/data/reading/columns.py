"""Decides whether a column holds numbers, dates or categories, and reads it."""

import itertools
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from afaray.data.profile import listed
from afaray.data.reading import dates
from afaray.data.reading.categories import DASHES, EMPTY, EMPTY_AMONG_NUMBERS, EMPTY_OR_ZERO, Levels, Texts, find_levels
from afaray.data.reading.dialect import Dialect, Mark
from afaray.data.reading.numbers import Numbers, read_numbers
from afaray.data.reading.sheet import Sheet, is_text
from afaray.data.reading.text import are_truths, level_key
from afaray.errors import InputError

OTHER = "(other)"
# A few values such as "<5" or "3+" are bands; many are measurements.
_MOST_BANDS = 12
_CELLS_TO_GUESS_BY = 500
_COLUMNS_TO_GUESS_BY = 50
_PROOF_OF = {mark: rf"^-?(?:(?:0|\d{{4,}})[{mark}]\d+|\d+[{mark}](?:\d\d?|\d{{4,}}))$" for mark in ".,"}
_TEST_RESULT = r"\++|1 ?\+|\+/?-|±"
_USUAL_EMPTY = pa.array(["", "NA", "N/A", "?", "NULL", "null", "#N/A", "-"])


@dataclass(frozen=True, eq=False)
class Column:
    kind: Literal["numbers", "dates", "categories"]
    values: np.ndarray
    """[rows] float64, NaN where empty. A category's value is its position in `categories`."""
    categories: tuple[str, ...] | None = None
    unit: str = ""
    merged: list[tuple[str, str]] = field(default_factory=list)
    emptied: list[str] = field(default_factory=list)
    """Words that were read as empty, but may mean zero."""

    @property
    def read_as(self) -> str:
        if self.categories is None:
            return {"dates": "dates, as days", "numbers": f"numbers in {self.unit}" if self.unit else "numbers"}[
                self.kind
            ]
        n_levels = len(self.categories)
        if n_levels == 2 and are_truths(map(level_key, self.categories)):
            return "true or false"
        return f"{n_levels} categories" if n_levels > 1 else "1 category"

    @property
    def summary(self) -> str:
        if self.categories is not None:
            return listed([level[:30] for level in self.categories], 5)
        ends = np.fmin.reduce(self.values), np.fmax.reduce(self.values)
        shown = dates.shown if self.kind == "dates" else "{:.7g}".format
        return "" if np.isnan(ends[0]) else " to ".join(dict.fromkeys(map(shown, ends)))

    def pooled(self, n_kept: int) -> "Column":
        """With all but the commonest categories made one."""
        assert self.categories is not None
        codes = np.nan_to_num(self.values, nan=-1).astype(np.int64)
        kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:n_kept])
        moved = np.append(np.full(len(self.categories), n_kept), np.nan)
        moved[kept] = np.arange(n_kept)
        return replace(self, values=moved[codes], categories=(*(self.categories[code] for code in kept), OTHER))


class ColumnReader:
    """`habits` decide what neither the file nor the `dialect` does: they are those of an earlier file."""

    def __init__(self, sheet: Sheet, dialect: Dialect, habits: Dialect | None = None) -> None:
        self._sheet, self._dialect, self._habits = sheet, dialect, habits or Dialect()
        self._later = habits is not None
        self._verbatim = {sheet.names.own(name) for name in dialect.verbatim}
        self._empty_numbers = [float(text) for text in dialect.empty_values if re.fullmatch(r"-?\d+(\.\d+)?", text)]
        self.day_first = dialect.day_first
        """As given, or as the dates read so far have shown."""

    def read(self, name: str, categorical: bool = False) -> Column:
        declared = categorical or name in self._verbatim or pa.types.is_dictionary(self._sheet.columns[name].type)
        if not declared and (column := self._measured(name)):
            return column
        levels = self.levels(name)
        values = np.where(levels.codes < 0, np.nan, levels.codes)
        if not levels.names:
            return Column("numbers", values)
        return Column("categories", values, levels.names, merged=levels.merged)

    def measured(self, name: str) -> Column:
        """Numbers or dates, or an error."""
        return self._measured(name, or_categories=False) or Column("numbers", np.full(len(self._sheet.rows), np.nan))

    def texts(self, name: str) -> Texts:
        """Without the cells that are spelt as empty."""
        texts = self._texts(name)
        if name in self._verbatim:
            return texts
        texts = texts.without(EMPTY)
        # A dash beside a plus is a test's result.
        return texts if texts.distinct.str.fullmatch(_TEST_RESULT).any() else texts.without(DASHES)

    def levels(self, name: str) -> Levels:
        return find_levels(self.texts(name), name in self._verbatim)

    def _measured(self, name: str, or_categories: bool = True) -> Column | None:
        cells = self._sheet.cells(name)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            moments = cells.cast(pa.timestamp("s")) if pa.types.is_date(cells.type) else cells
            return Column("dates", dates.days(moments.to_pandas()))
        if (values := _plain_numbers(cells)) is not None:
            return self._checked(name, values)
        all_texts = self._texts(name)
        texts = all_texts.without(EMPTY_AMONG_NUMBERS)
        if texts.distinct.empty:
            return None
        if dates.look_like_dates(texts.distinct.head(_CELLS_TO_GUESS_BY)).mean() > 0.5:
            return self._dates(name, texts)
        numbers = read_numbers(pa.array(texts.distinct).cast(pa.string()))
        unit = _commonest_unit(numbers, texts.counts())
        fine = numbers.found & ((numbers.units == unit) | ((numbers.units == "") & numbers.optional_unit.all()))
        if fine.all():
            column = self._checked(name, texts.spread(numbers.values(self._mark(name, texts, numbers)), np.nan), unit)
            return replace(
                column, emptied=all_texts.distinct[all_texts.distinct.str.lower().isin(EMPTY_OR_ZERO)].tolist()
            )
        if or_categories and not _meant_as_numbers(texts, fine):
            return None
        problem = f"is not a number{f' in {unit}' if unit else ''}"
        if or_categories:
            problem += (
                ", as the column's other cells are. Correct it, list it under 'empty_values', "
                "or list the column under 'categorical' or 'drop'."
            )
        raise self._sheet.fault(
            name, texts.spread(~fine, False), problem if or_categories else f"{problem}. Correct it."
        )

    def _texts(self, name: str) -> Texts:
        try:
            texts = Texts.of(self._sheet.cells(name))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            kind = self._sheet.columns[name].type
            raise InputError(
                f"{self._sheet.name}, column {name!r}: cells of type {kind} cannot be read. List it under 'drop'."
            ) from None
        whole = [f"{value:.1f}" for value in self._empty_numbers if value.is_integer()]
        return texts.without([*self._dialect.empty_values, *whole])

    def _checked(self, name: str, values: np.ndarray, unit: str = "") -> Column:
        values = np.where(np.isnan(values) | np.isin(values, self._empty_numbers), np.nan, values)
        if (huge := np.abs(values) > np.finfo(np.float32).max).any():
            raise self._sheet.fault(name, huge, "is infinite or beyond 3.4e38. Empty the cell or correct it.")
        return Column("numbers", values + 0.0, unit=unit)  # adding zero turns -0.0 into 0.0

    def _mark(self, name: str, texts: Texts, numbers: Numbers) -> str:
        if not numbers.ambiguous.any():
            return "."
        proved = numbers.marks(self._dialect.decimal or self._habits.decimal)
        mark = (self._dialect.decimal if len(proved) > 1 else next(iter(proved))) if proved else self.decimal
        if mark is None:
            fix = "Write it with four decimals." if self._later else """Set 'decimal' to "." or ","."""
            problem = f"may have a decimal mark or a thousands separator. {fix}"
            raise self._sheet.fault(name, texts.spread(numbers.ambiguous, False), problem, ("decimal",))
        return mark

    @cached_property
    def decimal(self) -> Mark:
        """The mark of the whole file."""
        if self._dialect.decimal:
            return self._dialect.decimal
        proved: set[str] = set()
        heads = (cells[:_CELLS_TO_GUESS_BY] for cells in self._sheet.columns.values() if is_text(cells))
        marked = (cells for cells in heads if pc.any(pc.match_substring_regex(cells, r"\d[.,]\d|[$£]")).as_py())
        for cells in itertools.islice(marked, _COLUMNS_TO_GUESS_BY):
            head = Texts.of(cells).without(EMPTY_AMONG_NUMBERS).distinct
            if (numbers := read_numbers(head.tolist())).found.sum() > 0.9 * len(head):
                proved |= numbers.marks(self._habits.decimal)
        likely = proved if len(proved) == 1 else {mark for mark in (self._habits.decimal, self._sheet.decimal) if mark}
        return "," if likely == {","} else "." if likely == {"."} else None

    def _dates(self, name: str, texts: Texts) -> Column:
        by_day, by_month, day_is_safe = dates.proofs_of_order(texts.distinct)
        if by_day.any() and by_month.any():
            problem = (
                f"starts with the month, and {texts.distinct.iloc[by_day.argmax()]!r} with the day. "
                "Write the column's dates in one order, or list it under 'drop'."
            )
            raise self._sheet.fault(name, texts.spread(by_month, False), problem)
        shown = True if by_day.any() else False if by_month.any() else None
        orders = (shown, self._dialect.day_first, self._habits.day_first, day_is_safe or None)
        day_first = next((order for order in orders if order is not None), None)
        if day_first is None:
            fix = "Write dates as 2024-01-31." if self._later else "Set 'day_first', or list the column under 'drop'."
            problem = f"may start with the day or the month. {fix}"
            raise self._sheet.fault(name, texts.codes >= 0, problem, ("day_first",))
        if shown is not None and texts.distinct.str.match(r"\d\d?[-/]\d").any():
            self.day_first = shown
        values = dates.read_dates(texts.distinct, day_first)
        if np.isnan(values).any():
            problem = "is not a date, as the column's other cells are. Correct it, or list the column under 'drop'."
            raise self._sheet.fault(name, texts.spread(np.isnan(values), False), problem)
        return Column("dates", texts.spread(values, np.nan))


def _plain_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The fast way, for typed numbers, for whole ones, and for bare decimals whose first cells prove their mark."""
    if pa.types.is_duration(cells.type):
        return cells.to_pandas().dt.total_seconds().to_numpy()
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy()
    if not is_text(cells):
        return None
    head = cells[:_CELLS_TO_GUESS_BY]
    mark = next((mark for mark in ".," if pc.any(pc.match_substring_regex(head, _PROOF_OF[mark])).as_py()), None)
    if mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    cells = pc.if_else(pc.is_in(cells, _USUAL_EMPTY), None, cells)
    try:
        values = (pc.replace_substring(cells, ",", ".") if mark == "," else cells).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return None if np.isnan(values).all() else values


def _commonest_unit(numbers: Numbers, counts: np.ndarray) -> str:
    """A currency or percent sign counts even if most cells leave it off."""
    counted = numbers.found & (numbers.units != "" if numbers.optional_unit.all() else True)
    units, of_text = np.unique(numbers.units[counted].astype(str), return_inverse=True)
    return str(units[np.bincount(of_text, counts[counted]).argmax()]) if len(units) else ""


def _meant_as_numbers(texts: Texts, fine: np.ndarray) -> bool:
    """Whether the texts that are not `fine` are slips among numbers, rather than categories."""
    others, counts = texts.distinct[~fine], texts.counts()
    if len(fine) <= _MOST_BANDS and others.str.contains(r"\d").all():
        return False
    mostly = counts[fine].sum() > counts[~fine].sum() or fine.sum() > len(others)
    return bool(mostly or others.str.fullmatch(r"[<>≤≥].*\d|.*\d \D{1,12}").sum() > _MOST_BANDS)
