"""Draws a line with intervals for each method, in panels. Most figures are this with other points."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from afaray.report import canvas
from afaray.report.chart import FAINT, theme
from afaray.report.study import Study

# Beyond this many lines, bands would hide each other, and bars are drawn instead.
_MOST_BANDS = 6
_MOST_MARKERS = 12
_MOST_TICKS = 5
_NARROWEST = 2.2


@theme()
def draw_lines(
    study: Study,
    points: pd.DataFrame,
    x_label: str,
    *,
    bars: bool = False,
    joined: bool = True,
    ticks: bool = False,
    grid: Sequence[Sequence[str]] = (),
    level: float | None = None,
    lines: Mapping[str, canvas.Style] | None = None,
    more_in_legend: Mapping[str, canvas.Style] | None = None,
) -> tuple[Figure, dict[str, Axes]]:
    """`points` has the columns panel, axis (its y label), method, x, mean, low, high and complete.

    A mean of NaN breaks the line. `ticks` puts one at each x. `x_low` and `x_high` add bars across. `grid` gives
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
    of_panel, labels = dict(list(points.groupby("panel"))), points.groupby("panel")["axis"].first()
    for place, (title, axes) in enumerate(zip(titles, all_axes, strict=True)):
        own = of_panel.get(title, points[:0])
        if own["mean"].notna().any():
            _draw(axes, own[own["method"].isin(list(styles))].sort_values("x", kind="stable"), styles, bars, joined)
        else:
            axes.text(0.5, 0.5, "missing", ha="center", color=FAINT, transform=axes.transAxes)
        if level is not None:
            axes.axhline(level, color=FAINT, linewidth=0.7, zorder=1)
        named = labels.nunique() > 1 or place % columns == 0
        axes.set_ylabel(canvas.wrapped(labels.get(title, labels.iloc[0]), height - 0.2) if named else "")
        axes.set_xlabel(canvas.wrapped(x_label, study.width / columns - 0.3) if place + columns >= len(titles) else "")
        whole = (own["x"] % 1 == 0).all()
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=bool(whole), steps=[1, 2, 5, 10], min_n_ticks=1))
        if ticks and own["x"].nunique() <= _MOST_TICKS:
            axes.set_xticks(own["x"].dropna().unique())
    shown = {study.name(method): settings | ({} if joined else {"linewidth": 0}) for method, settings in styles.items()}
    canvas.legend(study, figure, shown | dict(more_in_legend or {}))
    return figure, dict(zip(titles, all_axes, strict=True))


def _draw(axes: Axes, points: pd.DataFrame, styles: Mapping[str, canvas.Style], bars: bool, joined: bool) -> None:
    of_method = dict(list(points.groupby("method")))
    crowded = len(of_method) > _MOST_BANDS
    for place, (method, line) in enumerate(of_method.items()):
        settings = styles[method] | {"markersize": styles[method]["markersize"] - 0.8 * crowded}
        x, mean, low, high = line[["x", "mean", "low", "high"]].to_numpy(float).T
        colour, alpha = settings["color"], settings["alpha"]
        # On a long line, methods take turns with their markers and bars.
        every = -(-len(line) // _MOST_MARKERS) * (1 + crowded) if joined and len(line) > _MOST_MARKERS else 1
        marked = np.arange(len(line)) % every == place % every
        alone = ~np.isfinite(np.append(low[1:], np.nan)) & ~np.isfinite(np.append(np.nan, low[:-1]))
        barred = marked if bars or crowded else alone
        thin = {"color": to_rgba(colour, alpha * (0.45 if crowded else 0.8)), "linewidth": 0.7, "zorder": 2}
        if not (bars or crowded):
            axes.fill_between(x, low, high, color=colour, alpha=0.15 * alpha, linewidth=0, zorder=1)
        if barred.any():
            axes.plot(*_segments(x[barred], x[barred], low[barred], high[barred]), **thin)
        if "x_low" in line:
            axes.plot(*_segments(line["x_low"].to_numpy(), line["x_high"].to_numpy(), mean, mean), **thin)
        complete = line["complete"].to_numpy(bool)
        for which, face in ((complete, colour), (~complete, "white")):
            if (which & marked).any():
                axes.plot(
                    x[which & marked], mean[which & marked], **settings | {"linewidth": 0, "markerfacecolor": face}
                )
    if joined:
        sns.lineplot(
            points.assign(stretch=points["mean"].isna().groupby(points["method"]).cumsum()),
            x="x",
            y="mean",
            hue="method",
            style="method",
            size="method",
            units="stretch",
            estimator=None,
            palette={method: to_rgba(styles[method]["color"], styles[method]["alpha"]) for method in of_method},
            dashes={method: styles[method]["dashes"] for method in of_method},
            sizes={method: styles[method]["linewidth"] for method in of_method},
            legend=False,
            zorder=2.5,
            ax=axes,
        )


def _segments(x0: np.ndarray, x1: np.ndarray, y0: np.ndarray, y1: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Many strokes as one line, with NaN between them."""
    gaps = np.full(len(x0), np.nan)
    return np.column_stack([x0, x1, gaps]).ravel(), np.column_stack([y0, y1, gaps]).ravel()
