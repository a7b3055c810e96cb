"""Draws a line with intervals for each method, in panels. Most figures are this with other points."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from afaray.report import canvas, words
from afaray.report.chart import FAINT, theme
from afaray.report.study import Study

# Beyond this many lines, bands would hide each other, and bars are drawn instead.
_MOST_BANDS = 6
_MOST_MARKERS = 12
_MOST_TICKS = 5
_NARROWEST = 2.2
_FAR_BEYOND = 3

# Dashes are measured in line widths, so a line of no width must have none.
_MARKERS_ALONE: canvas.Style = {"linewidth": 0, "dashes": ()}
# Of x: `values` sets methods side by side at each of a few, and `cost` may turn logarithmic.
Scale = Literal["plain", "values", "cost"]


@theme()
def draw_lines(
    study: Study,
    points: pd.DataFrame,
    x_label: str,
    *,
    bars: bool = False,
    joined: bool = True,
    scale: Scale = "plain",
    grid: Sequence[Sequence[str]] = (),
    level: float | None = None,
    lines: Mapping[str, canvas.Style] | None = None,
    more_in_legend: Mapping[str, canvas.Style] | None = None,
) -> tuple[Figure, dict[str, Axes]]:
    """`points` has the columns panel, axis (its y label), method, x, mean, low, high and complete.

    A mean of NaN breaks the line. `x_low` and `x_high` add bars across. `grid` gives
    rows of panels that share their scale, `level` a line to compare with, and `lines` the styles where `method` holds
    other names than the methods'.
    """
    titles = [title for row in grid for title in row] or list(points["panel"].unique())
    columns = len(grid[0]) if grid else canvas.columns_for(len(titles), study.width, _NARROWEST)
    height = min(max(0.8 * study.width / columns, 1.5), 3.2)
    figure, all_axes = canvas.panels(
        study, titles, columns, height, margin=0.35 * columns, sharey="row" if grid else False
    )
    drawn = set(points.loc[points["mean"].notna(), "method"])
    styles = lines or {method: canvas.style(study, method) for method in study.shown_methods if method in drawn}
    # Two seeds give bands that would cover the panel.
    bars = bars or points["n"].max() < 3
    of_panel, labels = dict(list(points.groupby("panel"))), points.groupby("panel")["axis"].first()
    for place, (title, axes) in enumerate(zip(titles, all_axes, strict=True)):
        own = of_panel.get(title, points[:0])
        if own["mean"].notna().any():
            styled = own[own["method"].isin(list(styles))].sort_values("x", kind="stable")
            _draw(axes, _side_by_side(styled, list(styles)) if scale == "values" else styled, styles, bars, joined)
        else:
            axes.text(0.5, 0.5, "missing", ha="center", color=FAINT, transform=axes.transAxes)
        if level is not None:
            axes.axhline(level, color=FAINT, linewidth=0.7, zorder=1)
        named = labels.nunique() > 1 or place % columns == 0
        axes.set_ylabel(canvas.wrapped(labels.get(title, labels.iloc[0]), height - 0.2) if named else "")
        axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        logarithmic = _mark_x(axes, own, scale)
        label = x_label + " (log)" * logarithmic if logarithmic or place + columns >= len(titles) else ""
        axes.set_xlabel(canvas.wrapped(label, study.width / columns - 0.3))
    shown = {study.name(method): settings | ({} if joined else _MARKERS_ALONE) for method, settings in styles.items()}
    canvas.legend(study, figure, shown | dict(more_in_legend or {}))
    return figure, dict(zip(titles, all_axes, strict=True))


def _side_by_side(points: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    gaps = np.diff(np.unique(points["x"]))
    step = (gaps.min() if len(gaps) else 1) * min(0.04, 0.3 / len(methods))
    return points.assign(x=points["x"] + step * (points["method"].map(methods.index) - (len(methods) - 1) / 2))


def _draw(axes: Axes, points: pd.DataFrame, styles: Mapping[str, canvas.Style], bars: bool, joined: bool) -> None:
    members, numbers = points.groupby("method").indices, points[["x", "mean", "low", "high"]].to_numpy(float)
    across = points[["x_low", "x_high"]].to_numpy(float) if "x_low" in points else None
    complete, crowded = points["complete"].to_numpy(bool), len(members) > _MOST_BANDS
    strokes, colours = [], []
    for place, (method, own) in enumerate(members.items()):
        settings = styles[method] | _MARKERS_ALONE | {"markersize": styles[method]["markersize"] - 0.8 * crowded}
        (x, mean, low, high), colour, alpha = numbers[own].T, settings["color"], settings["alpha"]
        # On a long line, methods take turns with their markers and bars.
        every = -(-len(own) // _MOST_MARKERS) * (1 + crowded) if joined and len(own) > _MOST_MARKERS else 1
        marked = np.arange(len(own)) % every == place % every
        alone = ~np.isfinite(np.append(low[1:], np.nan)) & ~np.isfinite(np.append(np.nan, low[:-1]))
        if not (bars or crowded):
            axes.fill_between(x, low, high, color=colour, alpha=0.15 * alpha, linewidth=0, zorder=1)
        ends = np.column_stack([x, low, x, high])[marked if bars or crowded else alone]
        if across is not None:
            ends = np.vstack([ends, np.column_stack([across[own, 0], mean, across[own, 1], mean])])
        strokes.append(ends[np.isfinite(ends).all(1)].reshape(-1, 2, 2))
        colours += [to_rgba(colour, alpha * (0.45 if crowded else 0.8))] * len(strokes[-1])
        for which, face in ((marked & complete[own], colour), (marked & ~complete[own], "white")):
            if which.any():
                axes.add_line(Line2D(x[which], mean[which], **settings, markerfacecolor=face))
    axes.add_collection(LineCollection(list(np.concatenate(strokes)), colors=colours, linewidths=0.7, zorder=2))
    if joined:
        _join(axes, points, styles)
    axes.autoscale_view()


def _join(axes: Axes, points: pd.DataFrame, styles: Mapping[str, canvas.Style]) -> None:
    """One line for each stretch without a gap. Styled afterwards: seaborn tries every triple of hue, style and size."""
    gaps = points["mean"].isna() | points["x"].isna()
    points = points.assign(stretch=gaps.groupby(points["method"]).cumsum())[~gaps]
    stretches, n_before = points.groupby(["method", "stretch"]), len(axes.lines)
    points = points[["x", "mean"]].assign(line=stretches.ngroup()).sort_values(["line", "x"])
    sns.lineplot(points, x="x", y="mean", units="line", estimator=None, sort=False, legend=False, ax=axes)
    for line, (method, _) in zip(axes.lines[n_before:], stretches.size().index, strict=True):
        line.set(**{key: styles[method][key] for key in ("color", "alpha", "dashes", "linewidth")}, zorder=2.5)


def _mark_x(axes: Axes, points: pd.DataFrame, scale: Scale) -> bool:
    """Sets the ticks, and says whether the scale became logarithmic."""
    places = np.unique(points["x"].dropna())
    below = places[places < 0.9 * places.max(initial=0)]
    # Buying everything may cost far more than all the other budgets, and would squeeze them into a corner.
    if scale == "cost" and len(below := below[below > 0]) > 1 and places[-1] > _FAR_BEYOND * below[-1]:
        if places[0] > 0:
            axes.set_xscale("log")
        else:  # a budget of 0 has no logarithm
            axes.set_xscale("symlog", linthresh=below[0], linscale=0.3)
        ticks = LogLocator(subs=(1, 2, 5) if places[-1] < 40 * below[0] else (1,)).tick_values(below[0], places[-1])
        axes.set_xticks([*places[places == 0], *ticks[(ticks >= below[0]) & (ticks <= places[-1])]])
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        logarithms = np.log(places[places > 0])
        if len(places) <= _MOST_TICKS and np.diff(logarithms).min() > np.ptp(logarithms) / 10:
            axes.set_xticks(places, list(map(words.amount, places)))
        return True
    if scale == "values" and len(places) <= _MOST_TICKS:
        axes.set_xticks(places)
        axes.margins(x=0.05 if len(places) > 1 else 0.5)
    else:
        whole = bool((places % 1 == 0).all())
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1))
    return False
