"""Text as people save and type it: its encoding, its stray spaces, and the spellings of one name."""

import codecs
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time
from functools import cached_property
from itertools import pairwise
from typing import Any

from afaray.errors import InputError, Place, unknown

_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_TYPEWRITER = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----")
CODE = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
TRUTHS = {"true": True, "yes": True, "y": True, "t": True, "false": False, "no": False, "n": False, "f": False}
_SHORTEST_NAME, _SHORTEST_PART = 3, 6
_ALL_TRUTHS = TRUTHS | {"1": True, "0": False}


def decoded(content: bytes, encoding: str | None = None, earlier: str | None = None) -> tuple[str, str]:
    """The text and its encoding. `earlier` is that of another file from the same hands."""
    from bs4 import UnicodeDammit  # slow to import, and workers read no text

    found = UnicodeDammit(content, user_encodings=[*filter(None, [encoding, "utf-8", earlier, "cp1252", "latin-1"])])
    return found.unicode_markup or "", codecs.lookup(found.original_encoding or "utf-8").name


def as_text(cell: Any) -> str:
    """A value of any type as a CSV file would hold it."""
    if cell is None:
        return ""
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from passing for a thousand.
        return re.sub(r"(^-?[1-9]\d{0,2}\.\d{3})$", r"\g<1>0", str(cell).removesuffix(".0"))
    return str(cell)


def tidy(text: str) -> str:
    """Without stray spaces and invisible characters, and with one form of each accent."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def folded(text: str) -> str:
    """What the spellings of one category share."""
    text = tidy(text)
    text = (text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPEWRITER)).casefold()
    return text.rstrip(".") or text


def folded_name(name: str) -> str:
    """What the spellings of one name share: blood_pressure and Blood Pressure are one."""
    return folded(name.replace("_", " "))


def level_key(text: str) -> str:
    """1.0 and 1 are one level. Codes such as 250.1 and 250.10, or 042 and 42, stay apart."""
    if CODE.fullmatch(text):
        return re.sub(r"\.0+$|,00?$", "", text).replace(",", ".")
    return folded(text)


def are_truths(keys: Iterable[str]) -> bool:
    """Beside y or n, the letters t and f are codes for something else."""
    found = set(keys)
    return found <= set(TRUTHS) and not (found & {"t", "f"} and found & {"y", "n"})


def truths_among(keys: Iterable[str]) -> dict[str, bool]:
    """The keys that say yes or no. Letters and digits do so unless others of their kind show them to be codes."""
    found = set(keys)
    words = {key for key in found & set(TRUTHS) if len(key) > 1}
    letters = {key for key in found if len(key) == 1 and key.isalpha()} - {"u"}  # for unknown
    if are_truths(letters) or (words and letters <= set(TRUTHS)):
        words |= letters
    if words and (digits := set(filter(CODE.fullmatch, found))) <= {"0", "1"}:
        words |= digits
    return {key: _ALL_TRUTHS[key] for key in words}


def match_levels(
    texts: Iterable[str], levels: Sequence[str], verbatim: bool = False, first_edition: bool = False
) -> list[int]:
    """Each text's position in `levels`, however it is spelt, or -1."""
    exact = {level: code for code, level in enumerate(levels)}
    alike = {} if verbatim else {level_key(level): code for level, code in exact.items()}
    truths = truths_among(alike)
    if are_truths(alike) or set(alike) == {"0", "1"}:
        truths = {key: _ALL_TRUTHS[key] for key in alike}
    elif first_edition or len(set(truths.values())) < 2:
        truths = {}
    code_of = {truth: alike[key] for key in alike if (truth := truths.get(key)) is not None}
    alike = {key: code_of[truth] for key, truth in _ALL_TRUTHS.items() if truth in code_of} | alike
    # Spreadsheets and pandas turn the code 01 into 1.
    unpadded = Counter(int(key) for key in alike if _is_whole(key) and not first_edition)
    by_number = {int(key): code for key, code in alike.items() if _is_whole(key) and unpadded[int(key)] == 1}

    def match(text: str) -> int:
        key = level_key(text)
        return exact.get(text, alike.get(key, by_number.get(int(key), -1) if _is_whole(key) else -1))

    return list(map(match, texts))


def _is_whole(key: str) -> bool:
    return key.isdecimal() and len(key) < 100


class Spellings:
    """Finds a name however it is spelt. The exact spelling wins where two names are alike."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self._names:
            alike.setdefault(folded_name(name), []).append(name)
        return alike

    def __contains__(self, name: str) -> bool:
        return self.own(name) in self._names

    def own(self, name: str) -> str:
        """The spelling here, or `name` itself if there is none."""
        if name in self._names:
            return name
        alike = self._alike.get(folded_name(name), [])
        return alike[0] if len(alike) == 1 else name

    def require(self, kind: str, name: str, place: Place) -> str:
        if name not in self:
            raise InputError(unknown(kind, name, self._names), place)
        return self.own(name)

    def twins(self) -> list[list[str]]:
        return [names for names in self._alike.values() if len(names) > 1]


def near_misses(texts: Iterable[str], names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each text with a name that it may mean: one is the other or a part of it, but for one slip of the hand."""
    wholes: dict[str, str] = {}
    parts: dict[str, str] = {}
    for name in names:
        whole, *runs = _runs_of_words(name)
        wholes |= dict.fromkeys(_with_a_slip(whole, _SHORTEST_NAME), name)
        parts |= {form: name for run in runs for form in _with_a_slip(run, _SHORTEST_PART)}
    longest = max(map(len, wholes), default=-1) + 1
    for text in texts if wholes else ():
        whole, *runs = _runs_of_words(text)
        found = [wholes.get(form) or parts.get(form) for form in _with_a_slip(whole[: longest + 1], _SHORTEST_NAME)] + [
            wholes.get(form) for run in runs if len(run) <= longest for form in _with_a_slip(run, _SHORTEST_PART)
        ]
        if meant := next(filter(None, found), None):
            yield text, meant


def _runs_of_words(name: str) -> list[str]:
    """The whole name, then each word and each two in a row, without what stands between them."""
    words = re.findall(r"[^\W_]+", folded(name[:200]))
    runs = [*words, *map("".join, pairwise(words))] if len(words) > 1 else []
    return ["".join(words) or name, *(run for run in runs if len(run) >= _SHORTEST_NAME)]


def _with_a_slip(word: str, shortest: int) -> list[str]:
    """Two words that are one slip apart share one of these. Another digit makes another test."""
    slips = (word[:at] + word[at + 1 :] for at, letter in enumerate(word) if not letter.isdigit())
    return [word, *(slips if len(word) >= shortest else ())]
