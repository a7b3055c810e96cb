"""Users' words as SVG text: made safe, measured and wrapped."""

import re
import unicodedata
from functools import cache
from typing import Any
from xml.sax.saxutils import escape

SIZE = 12
# Text is measured in DejaVu Sans, which comes with matplotlib and is the widest of these.
FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
_LONGEST_NAME = 100
_JOINERS = "\u200c\u200d"
_ISOLATE, _END_ISOLATE = "\u2068", "\u2069"
# In ems, for a letter that the font lacks.
_UNKNOWN_WIDTH = 1.3


def legible(text: str) -> str:
    """With control codes spelt out, since XML forbids some and others would hide or reorder words."""
    return "".join(
        letter if letter.isprintable() or letter in _JOINERS else " " if letter.isspace() else ascii(letter)[1:-1]
        for letter in text
    )


def name(text: str) -> str:
    """A very long name loses its middle. One that reads from the right must not turn the comparison beside it."""
    text = legible(text)
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    from_the_right = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)
    return f"{_ISOLATE}{text}{_END_ISOLATE}" if from_the_right else text


def width(text: str, bold: bool = False, size: float = SIZE) -> float:
    return size * sum(_ems(letter, bold) for letter in text)


def wrapped(text: str, room: float, bold: bool = False, size: float = SIZE) -> list[str]:
    """Lines no wider than `room`. They break at spaces, and within a word only if it fills a line by itself."""
    lines = [""]
    for word in re.findall(r"[^ ]+ *", text):
        for piece in [word] if width(word.rstrip(), bold, size) <= room else word:
            if lines[-1] and width((lines[-1] + piece).rstrip(), bold, size) > room:
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]


def text_element(
    text: str, x: float, y: float, colour: str, bold: bool = False, size: float = SIZE, anchor: str = "start"
) -> str:
    style = ' font-weight="bold"' * bold + f' font-size="{size:g}"' * (size != SIZE)
    style += f' text-anchor="{anchor}"' * (anchor != "start")
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}"{style}>{escape(text)}</text>'


@cache
def _font(bold: bool) -> Any:
    from matplotlib import get_data_path
    from matplotlib.ft2font import FT2Font

    font = FT2Font(f"{get_data_path()}/fonts/ttf/DejaVuSans{'-Bold' * bold}.ttf")
    font.set_size(100, 72)
    return font


@cache
def _ems(letter: str, bold: bool) -> float:
    from matplotlib.ft2font import LoadFlags

    if letter in (_ISOLATE, _END_ISOLATE):
        return 0
    if not _font(bold).get_char_index(ord(letter)) or unicodedata.east_asian_width(letter) in "WF":
        return _UNKNOWN_WIDTH
    return _font(bold).load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65_536 / 100
