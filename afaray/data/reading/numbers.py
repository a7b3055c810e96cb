"""Numbers as people write them: either decimal mark, thousands separators, signs, currencies, units and limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from afaray.data.reading.text import tidy
from afaray.errors import InputError

_CODES = "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}|(?i:{_CODES})|kr\.?|Fr\.|Rs\.?|zł"
_NUMBER = (
    rf"^(?P<open>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<sign>[-(]?)(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)"
    r"(?P<exponent>[eE][-+]?[0-9]+)?(?P<close>-|\))? ?(?P<after>UNIT)?(?P<end>\)?)$"
)
_WORD = r"[\pL\p{Sc}%‰°][^0-9 ()+<>,;:-]*"
_ANY_UNIT = r"(?:[\pL\p{Sc}%‰°/\x{d7}]|\* ?10|10[\^*\p{No}])(?:[^()<>=;:]|\([^()]*\))*"
_BELOW = r"^(?:<=?|=<|[≤≦⩽]|(?i:less than|below|under)) ?"
_ABOVE = r"^(?:>=?|=>|[≥≧⩾]|(?i:greater than|more than|above|over)) ?"
_OR_MORE = r"(\d) ?\+( \pL|$)"
_FLAG = r"(?:[(\[]?(?:HH?|LL?|(?i:high|low))[)\]]?[*!]*|[*!↑↓]+)"
_FLAGGED = rf"(\d) {_FLAG}( [\pL%].*)$|(\d|[^/] ){_FLAG}$"
# A result such as <5 lies this share of its limit beyond it, in whatever table or answer it stands.
_BEYOND = 1e-3
_GRAMMARS = {
    ".": r"^(?:(?:\d+|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)$",
    ",": r"^(?:(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d*)?|,\d+)$",
}
_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | str.maketrans("\u2212\u2013\u2019", "--'")


@dataclass(frozen=True, eq=False)
class Numbers:
    """Texts read with a decimal point and with a decimal comma; NaN where that reading does not fit."""

    with_point: np.ndarray
    with_comma: np.ndarray
    units: np.ndarray
    """Each text's currency or unit, or ""."""
    optional_unit: np.ndarray
    """Whether it is a currency or a percent sign, which people leave off some cells. The a of stage 2a is neither."""
    marked: np.ndarray
    """Whether it has a limit's sign, as in <5, or a laboratory's flag, as in 51.3 H."""

    @property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.with_point) | ~np.isnan(self.with_comma)

    @property
    def ambiguous(self) -> np.ndarray:
        """Like 1,234."""
        return (self.with_point < self.with_comma) | (self.with_point > self.with_comma)

    def marks(self, expected: str | None = None) -> set[str]:
        """The decimal marks that some text proves. Dollars and pounds suggest a point, unless a comma is `expected`."""
        no_point, no_comma = np.isnan(self.with_point), np.isnan(self.with_comma)
        proved = {mark for mark, at in ((".", no_comma & ~no_point), (",", no_point & ~no_comma)) if at.any()}
        suggested = expected != "," and np.isin(self.units[self.found], ["$", "£"]).any()
        return proved or ({"."} if suggested else set())

    def values(self, mark: str) -> np.ndarray:
        """`mark` decides only the ambiguous ones."""
        first, second = (self.with_point, self.with_comma) if mark == "." else (self.with_comma, self.with_point)
        return np.where(np.isnan(first), second, first)


def tidied(texts: pa.Array) -> pa.Array:
    """`tidy` for an array; Python sees only the texts that need it."""
    texts = pc.ascii_trim_whitespace(texts.cast(pa.string()))
    unusual = pc.match_substring_regex(texts, "[^ -~]|  ")
    return pc.replace_with_mask(texts, unusual, pa.array(map(tidy, texts.filter(unusual).to_pylist()), pa.string()))


def read_numbers(texts: pa.Array | Sequence[str], measured: bool = False) -> Numbers:
    """`texts` are tidy. What is `measured` may have any unit, a limit's sign and a flag; an amount has one word."""
    array = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.string())
    wide = pc.invert(pc.string_is_ascii(array))
    narrowed = [text.translate(_ASCII) for text in array.filter(wide).to_pylist()]
    written = pc.replace_with_mask(array, wide, pa.array(narrowed, pa.string()))
    array, sides = _unmarked(written) if measured else (written, np.zeros(len(written)))
    parts = pc.extract_regex(array, _NUMBER.replace("UNIT", _ANY_UNIT if measured else _WORD))

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, name).fill_null("") for name in names), "")

    signs, digits, units = joined("open", "sign", "close", "end"), joined("digits"), joined("before", "after")
    # In 12,- the dash stands for no cents.
    whole = pc.and_(pc.match_substring_regex(digits, "[.,]$"), pc.equal(joined("close"), "-"))
    negative = np.asarray(pc.and_not(pc.is_in(signs, pa.array(["-", "()"])), whole))
    signed = pc.is_in(signs, pa.array(["", "+", "-", "()"]))
    readings = []
    for mark, grammar in _GRAMMARS.items():
        fits = pc.and_(signed, pc.match_substring_regex(digits, grammar))
        plain = pc.replace_substring(pc.replace_substring_regex(digits, f"[^0-9{mark}]", ""), ",", ".")
        plain = pc.if_else(fits, pc.binary_join_element_wise(plain, joined("exponent"), ""), None)
        readings.append(plain.cast(pa.float64()).to_numpy(zero_copy_only=False) * np.where(negative, -1, 1))
    infinite = np.asarray(pc.match_substring_regex(array, "^[-+]?(?i:inf|infinity|∞)$"))
    beyond = (
        values + sides * _BEYOND * np.where(values == 0, 1, np.abs(values).clip(max=1e300)) for values in readings
    )
    with_point, with_comma = (np.where(infinite, np.inf, values) for values in beyond)
    optional = np.asarray(pc.match_substring_regex(units, f"^(?:{CURRENCY}|%)?$"))
    marked = np.asarray(pc.not_equal(array, written))
    return Numbers(with_point, with_comma, units.to_numpy(zero_copy_only=False), optional, marked)


def _unmarked(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Without flags and limits' signs, and for each text -1 if it is below its limit, 1 if above, and else 0."""
    texts = pc.ascii_rtrim_whitespace(pc.replace_substring_regex(texts, _FLAGGED, r"\1\2\3"))
    below, above = (np.asarray(pc.match_substring_regex(texts, sign)) for sign in (_BELOW, f"{_ABOVE}|{_OR_MORE}"))
    bare = pc.replace_substring_regex(texts, f"{_BELOW}|{_ABOVE}|{_OR_MORE}", r"\1\2")
    return bare, above.astype(float) - below


def one_number(text: str) -> float | None:
    """None if `text` is no number, or has a unit other than a currency."""
    numbers = read_numbers([tidy(text)])
    if not (numbers.found & numbers.optional_unit)[0] or "%" in text:
        return None
    return unambiguous(text, numbers)


def currency_in(texts: Iterable[str]) -> str | None:
    """The symbol or code that prices or a heading are written with, unless there are several."""
    named = rf"(?:^|[^\pL])(?P<currency>{CURRENCY})(?:$|[^\pL])"
    found = pc.extract_regex(pa.array(map(tidy, texts), pa.string()), named)
    distinct = pc.struct_field(found, "currency").drop_null().unique().to_pylist()
    return distinct[0] if len(distinct) == 1 else None


def unambiguous(text: str, numbers: Numbers) -> float:
    """The value of one text, which no column helps to read."""
    if numbers.ambiguous[0] and not numbers.marks():
        low, high = sorted([numbers.with_point[0], numbers.with_comma[0]], key=abs)
        raise InputError(f"{text!r} may mean {low:g} or {high:g}. Write {low:.4f} or {high:g}.")
    return float(numbers.values(".")[0])
