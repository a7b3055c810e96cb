"""Which texts of a column are measurements in one unit, and what the others say of the column."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from afaray.data.reading.categories import Texts
from afaray.data.reading.numbers import Numbers, read_numbers
from afaray.data.reading.text import TRUTHS, level_key

# A few texts such as "5-10" or "2a" are bands or grades; many are measurements.
_MOST_BANDS, _MOST_UNITS = 12, 6
# Up to this share of the rows, or so many of them, a text among a few scores is a slip.
_SLIP_SHARE, _FEW_SLIPS = 0.05, 2
PAIR = r"\d{1,3}(?:[.,]\d+)? ?/ ?\d{1,3}(?:[.,]\d+)?(?: ?\pL.*)?"
_LIMIT = r"[<>≤≥]|[\d.,]+\+$"
# Titres and heights in feet. Up to so many of them are grades.
_STEPS, _MOST_STEPS = r"[<>≤≥]? ?1 ?: ?\d+|\d ?(?:'|ft) ?\d+.{0,3}", 4
_RANGE = r"\D{0,2}[\d.,]+ ?(?:-|\x{2013}|to|,) ?[\d.,]+\D*"


@dataclass(frozen=True, eq=False)
class Measurements:
    texts: Texts
    numbers: Numbers
    unit: str
    fine: np.ndarray
    """Which of the distinct texts are numbers in `unit`."""

    @staticmethod
    def of(texts: Texts, unit: str | None = None, amounts: bool = False) -> "Measurements":
        """`unit` is the one to expect, if any. `amounts` have no limits or flags, and one spelling of their unit."""
        numbers = read_numbers(pa.array(texts.distinct).cast(pa.string()), measured=not amounts)
        units, bare = numbers.units, numbers.found & (numbers.units == "")
        # The L of "3 L" means low only where no unit of volume is at home.
        litres = bare & texts.distinct.str.endswith("L").to_numpy(bool)
        if (bare <= litres).all() if unit is None else re.fullmatch(".?l", _unit_key(unit)):
            units, bare = np.where(litres, "L", units), bare & ~litres
        codes, spellings = pd.factorize(np.where(numbers.found, units, ""))
        keys = np.array(spellings if amounts else list(map(_unit_key, spellings)), object)[codes]
        optional = unit is not None or numbers.optional_unit.all()
        if unit is None:  # a currency or percent sign counts even if most cells leave it off
            counted = numbers.found & ~(bare & optional)
            rows = pd.Series(texts.counts()[counted], [keys[counted], units[counted]]).groupby(level=[0, 1]).sum()
            unit = str(rows[rows.groupby(level=0).sum().idxmax()].idxmax()) if len(rows) else ""
        fine = numbers.found & ((keys == (unit if amounts else _unit_key(unit))) | (bare & optional))
        # A limit often stands without the unit of the results around it: "12.3 mg/L", "<5".
        limits = bare & numbers.marked & texts.distinct.str.match(_LIMIT).to_numpy(bool)
        fine |= limits & (fine.sum() > _MOST_BANDS)
        return Measurements(texts, numbers, unit, fine)

    @property
    def are_bands(self) -> bool:
        """Like "<50" and "50+", with nothing measured between them."""
        return len(self.fine) <= _MOST_BANDS and bool(self.numbers.marked.all()) and self.unit != "L"

    @property
    def are_meant_as_numbers(self) -> bool:
        """Whether the texts that are not `fine` are slips among numbers, rather than categories."""
        distinct, counts, few = self.texts.distinct, self.texts.counts(), len(self.fine) <= _MOST_BANDS
        plain = self.fine & ~self.numbers.marked
        others = ~plain if few else ~self.fine
        if few and set(map(level_key, distinct)) <= {*TRUTHS, "0", "1"}:
            return False
        if few and distinct[others].str.contains(r"\d").all():
            n_slips = counts[~self.fine].sum()
            return bool(n_slips <= max(_FEW_SLIPS, _SLIP_SHARE * counts.sum()) and counts[plain].sum() > 3 * n_slips)
        mostly = counts[plain].sum() > counts[others].sum() or plain.sum() > others.sum()
        # Numbers in a few units, unlike house numbers with their streets.
        in_units = self.numbers.found & distinct.str.contains(r"[ .,/]").to_numpy(bool)  # 12a is a code
        in_units &= len(set(self.numbers.units[in_units])) <= _MOST_UNITS
        measured = in_units | distinct.str.fullmatch(PAIR).to_numpy(bool)
        return bool(mostly or (measured.sum() > _MOST_BANDS and counts[measured].sum() > counts.sum() / 2))

    def share_beside_percent(self, values: np.ndarray) -> tuple[np.ndarray, str] | None:
        """The texts such as 0.39 that may mean 39 %, and a text with the sign. `values` are those of the texts."""
        signed, sizes = self.fine & (self.numbers.units == "%"), np.abs(values)
        if not signed.any():
            return None
        bare = self.fine & ~signed & (sizes > 0)
        small = sizes <= 1 if (sizes[bare] <= 1).all() else sizes < 1
        shares = bare & small & (10 * sizes < np.median(sizes[signed]))
        return (shares, self.texts.distinct.iloc[signed.argmax()]) if shares.any() else None


def look_like_numbers(texts: Texts) -> bool:
    """Whether most rows of a column of categories hold a number, whose order is then lost. Ranges are meant so."""
    distinct, counts = texts.distinct, texts.counts()
    forms = [r"[-+]?[\d.,]+", PAIR, *([r"\W{0,2}\d.*|.* \d+[.,]\d+"] if len(distinct) > _MOST_BANDS else [])]
    forms += [_STEPS] * (len(distinct) > _MOST_STEPS)
    numeric = distinct.str.fullmatch("|".join(f"(?:{form})" for form in forms)) & ~(
        distinct.str.fullmatch(_RANGE) & ~distinct.str.fullmatch(forms[0])
    )
    return bool(counts[numeric.to_numpy(bool)].sum() > counts.sum() / 2)


def _unit_key(unit: str) -> str:
    """What the spellings of one unit share: mm Hg and mmHg, µg/dl and ug/dL, kg/m² and kg/m^2, day and days."""
    key = unicodedata.normalize("NFKC", unit).casefold().replace("\u03bc", "u").replace("mcg", "ug")
    return re.sub(r"^[x\xd7*] ?(?=10)|[ ^*]|\.$|(?:(?<=[a-z]{3})|(?<=[yh]r))s\.?$", "", key)
