"""Panels of an exact width, the style of each method, and the legend."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from afaray.report.chart import FONT_SIZE
from afaray.report.fonts import breadth
from afaray.report.study import Study
from afaray.results.labels import short

# The first nine are from the colour-blind palettes of Okabe and Ito and of Tol.
_COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#332288", "#56B4E9", "#882255", "#999933", "#444444",
    "#44AA99", "#AA4499", "#8C510A", "#117733", "#EE6677", "#7788CC", "#C9B100", "#999999", "#004455", "#C00000",
)  # fmt: skip
# 12 and 5 share no factor, so 60 methods differ without colour.
_MARKERS = "os^DvPX<>p*h"
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.5, 2.5))
_LETTER = FONT_SIZE * 0.58 / 72
LINE_HEIGHT = FONT_SIZE * 1.25 / 72
_HANDLE = 0.55
_MOST_LINES = 3

Style = dict[str, Any]


def style(study: Study, method: str) -> Style:
    """Line2D's settings. They follow the method's place in the whole sweep, so they are the same in every figure."""
    methods = list(dict.fromkeys([*study.sweep.methods, method]))
    place, highlighted = methods.index(method), method == study.highlight
    n_more = len(methods) - len(_COLOURS)
    colours = [*_COLOURS, *sns.husl_palette(n_more, l=0.55).as_hex()] if place >= len(_COLOURS) else _COLOURS
    return {
        "color": colours[place],
        "marker": _MARKERS[place % len(_MARKERS)],
        "dashes": _DASHES[place % len(_DASHES)],
        "linewidth": 2.2 if highlighted else 1.1,
        "markersize": 5.5 if highlighted else 4,
        "markeredgewidth": 0.6,
        "alpha": 0.6 if study.highlight and not highlighted else 1.0,
        "zorder": 4 if highlighted else 3,
    }


def wrapped(text: str, inches: float) -> str:
    """`text` broken into lines of that width. If it is very long, it loses its middle: labels differ at their ends."""
    letters, text = _letters_in(inches, text), clipped(text, max(inches, 8 * _LETTER) * _MOST_LINES)
    # A word that is too long for a line breaks where a label has a joint, if it has one.
    joint = re.compile(rf"(?=.{{{letters + 1}}})(.{{2,{letters - 1}}}(?:[_,=]|(?=\[)))")
    text = " ".join(joint.sub(r"\1 ", word) for word in text.split())
    return "\n".join(textwrap.wrap(text, letters, break_on_hyphens=False))


def clipped(text: str, inches: float) -> str:
    """`text` on one line of that width."""
    return short(text, _letters_in(inches, text))


def text_width(texts: Sequence[str]) -> float:
    return _LETTER * max(breadth(line) for text in texts for line in text.split("\n"))


def _letters_in(inches: float, text: str) -> int:
    """How many characters like those of `text` fit on a line."""
    return max(8, int(inches / _LETTER * (len(text) / breadth(text) if text else 1)))


def in_panels(study: Study, points: pd.DataFrame) -> pd.DataFrame:
    """`points` with a `panel` and an `axis` for each data set."""
    datasets = points["dataset"].unique()
    titles, axes = ({dataset: describe(dataset) for dataset in datasets} for describe in (study.title, study.axis))
    return points.assign(panel=points["dataset"].map(titles), axis=points["dataset"].map(axes))


def columns_for(n_panels: int, inches: float, narrowest: float) -> int:
    """As many columns as fit, and then as few as fill the same number of rows."""
    rows = math.ceil(n_panels / max(1, int(inches / narrowest)))
    return math.ceil(n_panels / rows)


def panels(
    study: Study, titles: Sequence[str], columns: int, height: float, margin: float = 0.0, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the study says, with one titled panel of this `height` for each title.

    `margin` is the width of the labels to the left of the panels.
    """
    rows = math.ceil(len(titles) / columns)
    texts = [wrapped(title, (study.width - margin) / columns - 0.15) for title in titles]
    lines = max(text.count("\n") + 1 for text in texts)
    figure = Figure((study.width, rows * (height + lines * LINE_HEIGHT) + 0.25), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[len(titles) :]:
        spare.remove()
    for axes, text in zip(grid, texts, strict=False):
        axes.set_title(text)
    return figure, grid[: len(titles)]


def legend(study: Study, figure: Figure, styles: Mapping[str, Style]) -> None:
    """Below the panels, which keep their size. A partial or stale sweep says so here, to travel with the file."""
    if study.sweep.mark:
        figure.suptitle(study.sweep.mark, x=0.99, ha="right", fontsize=FONT_SIZE - 1, color="#a33000")
        figure.set_figheight(figure.get_figheight() + LINE_HEIGHT)
    if not styles:
        return
    labels = [wrapped(name, min(study.width - _HANDLE - 0.1, 2.7)) for name in styles]
    # Matplotlib fills the columns one by one, the first ones a row longer. Take the fewest rows that fit.
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        stacks = [list(stack) for stack in np.array_split(labels, columns)]
        if sum(text_width(stack) + _HANDLE for stack in stacks) <= study.width:
            break
    lines = max(sum(label.count("\n") + 1.3 for label in stack) for stack in stacks)
    figure.set_figheight(figure.get_figheight() + lines * LINE_HEIGHT + 0.1)
    handles = [Line2D([], [], **settings) for settings in styles.values()]
    drawn = figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, handlelength=2.8, columnspacing=1.2
    )
    for text, name in zip(drawn.get_texts(), styles, strict=True):
        if study.highlight and name == study.name(study.highlight):
            text.set_fontweight("bold")
