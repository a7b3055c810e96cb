"""Names in any script are drawn legibly: in an installed font that has their characters, or else in Latin letters."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from anyascii import anyascii
from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import Formatter

MAIN_FONT = "DejaVu Sans"


def breadth(text: str) -> float:
    """How many Latin letters take the room of `text`."""
    return len(text) if text.isascii() else sum(map(_breadth, text))


def _breadth(character: str) -> float:
    code = ord(character)
    if code in _main_characters() or _best_font(frozenset([code])):
        return 1.75 if unicodedata.east_asian_width(character) in ("W", "F") else 1
    return max(1, len(anyascii(character)))


def find_fonts(figure: Figure) -> str:
    """Give the figure's texts the fonts that they need, and return the characters that no installed font has."""
    labels = [label for axis in figure.findobj(Axis) for label in axis.get_ticklabels()]
    texts = [*figure.findobj(Text), *labels]
    lacking = {ord(character) for text in texts for character in text.get_text() if character.isprintable()}
    lacking -= _main_characters()
    families = []
    while lacking and (file := _best_font(frozenset(lacking))):
        families.append(_family(file))
        lacking -= _characters(file)
    if families:
        for text in texts:
            text.set_fontfamily([MAIN_FONT, *families, "sans-serif"])
    return "".join(map(chr, sorted(lacking)))


@contextmanager
def left_to_the_viewer() -> Iterator[None]:
    """An SVG holds text as text. Matplotlib only measures it, and the viewer's fonts draw it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


@contextmanager
def spelled_out(figure: Figure, characters: str) -> Iterator[None]:
    """Inside, the figure has Latin letters in place of these characters."""
    warnings.warn(
        "No installed font has the characters of some names, so the PDF and PNG figures spell them in Latin letters. "
        "The page and the SVG files keep them. Install a font for their script, such as Noto Sans CJK for Chinese, "
        "and write the report again.",
        stacklevel=1,
    )

    def spell(text: str) -> str:
        return re.sub(f"[{re.escape(characters)}]+", lambda run: anyascii(run[0]) or "?", text)

    with ExitStack() as undo:
        for axis in figure.findobj(Axis):
            undo.callback(axis.set_major_formatter, axis.get_major_formatter())
            axis.set_major_formatter(_Respelled(axis.get_major_formatter(), spell))
        for text in figure.findobj(Text):
            undo.callback(text.set_text, text.get_text())
            text.set_text(spell(text.get_text()))
        yield


class _Respelled(Formatter):
    """Tick labels are written anew at each drawing."""

    def __init__(self, formatter: Formatter, spell: Callable[[str], str]) -> None:
        self._formatter, self._spell = formatter, spell

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._spell(self._formatter(x, pos))

    def format_ticks(self, values: list[float]) -> list[str]:
        return [self._spell(label) for label in self._formatter.format_ticks(values)]

    def get_offset(self) -> str:
        return self._formatter.get_offset()


@cache
def _best_font(lacking: frozenset[int]) -> str | None:
    """The file that has most of these characters."""
    useful = [file for file in _installed() if lacking & _characters(file)]
    return max(useful, key=lambda file: (len(lacking & _characters(file)), *_plainness(file)), default=None)


def _plainness(file: str) -> tuple[bool, bool]:
    font = font_manager.get_font(file)
    return font.style_name in ("Regular", "Book"), "Sans" in font.family_name


@cache
def _installed() -> list[str]:
    """Matplotlib's stored list of fonts lacks those that were installed after it was made."""
    return sorted(font_manager.findSystemFonts())


@cache
def _main_characters() -> frozenset[int]:
    return _characters(font_manager.findfont(MAIN_FONT))


@cache
def _characters(file: str) -> frozenset[int]:
    # Fonts of coloured bitmaps cannot be opened, and a "last resort" has a box for every character.
    with suppress(OSError, RuntimeError):
        font = font_manager.get_font(file)
        if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
            return frozenset(font.get_charmap())
    return frozenset()


@cache
def _family(file: str) -> str:
    font_manager.fontManager.addfont(file)
    return font_manager.get_font(file).family_name
