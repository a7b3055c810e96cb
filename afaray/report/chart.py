"""A finished figure, and the look that all figures share."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import Any

import matplotlib
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from afaray.report import fonts
from afaray.report.table import csv_text, write
from afaray.results.location import Location

FONT_SIZE = 8
INK, FAINT = "#222222", "#777777"
_DOTS_PER_INCH = 200
_FORMATS: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_FOR_DRAWING = ["policy", "hard", "everything", "complete", "x_low", "x_high"]


@dataclass(frozen=True, eq=False)
class Chart:
    figure: Figure
    caption: str
    data: pd.DataFrame
    """The numbers that are drawn."""

    def render(self, suffix: str) -> bytes:
        """The figure as `pdf`, `svg` or `png`."""
        content = io.BytesIO()
        with theme(), ExitStack() as stack:
            if lacking := fonts.find_fonts(self.figure):
                svg = suffix == "svg"
                stack.enter_context(fonts.left_to_the_viewer() if svg else fonts.spelled_out(self.figure, lacking))
            # The layout is costly, so it is worked out once for all formats that show the same text.
            elif layout := self.figure.get_layout_engine():
                layout.execute(self.figure)
                self.figure.set_layout_engine(None)
            self.figure.savefig(content, format=suffix, dpi=_DOTS_PER_INCH, metadata=_FORMATS[suffix])
        return content.getvalue()

    def save(self, folder: str | PathLike[str] | Location, name: str) -> list[Location]:
        """Write NAME.pdf, NAME.svg, NAME.png and the numbers as NAME.csv, and return where they are."""
        pictures = [write(folder, f"{name}.{suffix}", self.render(suffix)) for suffix in _FORMATS]
        return [
            *pictures,
            write(folder, f"{name}.csv", csv_text(self.data.drop(columns=_FOR_DRAWING, errors="ignore")).encode()),
        ]


@contextmanager
def theme() -> Iterator[None]:
    """Matplotlib reads its settings both when a figure is built and when it is saved."""
    with matplotlib.rc_context(_settings()):
        yield


@cache
def _settings() -> Any:
    sizes = ("font.size", "axes.labelsize", "legend.fontsize", "legend.title_fontsize", "figure.labelsize")
    return {
        **sns.axes_style("whitegrid"),
        **sns.plotting_context("paper"),
        **dict.fromkeys(sizes, FONT_SIZE),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), FONT_SIZE - 1),
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.formatter.useoffset"), False),
        # A label such as $x$ is text, and TrueType (42) keeps out the Type 3 fonts that publishers refuse.
        **dict.fromkeys(("text.parse_math", "text.usetex", "axes.formatter.use_mathtext", "figure.autolayout"), False),
        "figure.constrained_layout.use": False,
        "figure.dpi": _DOTS_PER_INCH,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "afaray",
        "savefig.bbox": "standard",
        "font.family": [fonts.MAIN_FONT, "sans-serif"],
        "axes.titlesize": FONT_SIZE + 0.5,
        "axes.titley": 1.0,
        "axes.edgecolor": "#999999",
        "axes.linewidth": 0.6,
        "grid.color": "#e8e8e8",
        "grid.linewidth": 0.5,
        "xtick.major.size": 1.5,
        "ytick.major.size": 1.5,
        "legend.frameon": False,
    }
