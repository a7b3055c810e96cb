"""Draws named rows of points with intervals across, in panels. It stays readable with any number of methods."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from afaray.report import canvas
from afaray.report.chart import FAINT, FONT_SIZE, theme
from afaray.report.study import Study


@theme()
def draw_dots(
    study: Study,
    points: pd.DataFrame,
    *,
    level: float | None = None,
    styles: Mapping[str, canvas.Style] | None = None,
    cloud: pd.DataFrame | None = None,
    columns: int | None = None,
    titles: Sequence[str] = (),
) -> Figure:
    """`points` has the columns panel, axis (its x label), row, method, mean, low, high and complete.

    Where a row holds several methods they get a legend. `styles` is for other names than the methods', and `cloud`
    (panel, row, value) adds faint points behind, on one scale for all panels.
    """
    styles = styles or {method: canvas.style(study, method) for method in points["method"].unique()}
    titles, rows = list(titles or points["panel"].unique()), list(points["row"].unique())
    labels = [canvas.wrapped(row, study.width * 0.35) for row in rows]
    shared = points.groupby("row")["method"].nunique().max() > 1
    offsets = dict(
        zip(styles, (np.arange(len(styles)) - (len(styles) - 1) / 2) * 0.75 / len(styles) * shared, strict=True)
    )
    pitch = max(
        canvas.LINE_HEIGHT * (max(label.count("\n") for label in labels) * 0.8 + 1.15),
        0.08 * len(styles) * shared + 0.05,
        0.3 * (cloud is not None or len(rows) < 4),
    )
    fitting = canvas.columns_for(len(titles), study.width - canvas.text_width(labels), 1.4)
    columns = columns if columns and columns <= fitting else fitting
    figure, all_axes = canvas.panels(
        study, titles, columns, pitch * len(rows) + 0.45, margin=canvas.text_width(labels), sharex=cloud is not None
    )
    for place, (title, axes) in enumerate(zip(titles, all_axes, strict=True)):
        own = points[points["panel"] == title]
        if cloud is not None and len(behind := cloud[cloud["panel"] == title]):
            heights = behind["row"].map(rows.index) + np.random.default_rng(0).uniform(-0.25, 0.25, len(behind))
            sns.scatterplot(
                x=behind["value"], y=heights, color=FAINT, alpha=0.25, s=5, linewidth=0, rasterized=True, ax=axes
            )
        for point in own.to_dict("records"):
            settings, y = styles[point["method"]], rows.index(point["row"]) + offsets[point["method"]]
            if np.isnan(point["mean"]):
                axes.text(
                    0.02,
                    y,
                    "missing",
                    color=FAINT,
                    va="center",
                    size=FONT_SIZE - 2,
                    transform=axes.get_yaxis_transform(),
                )
                continue
            bar: canvas.Style = settings | {"marker": "", "dashes": ()}
            axes.plot([point["low"], point["high"]], [y, y], **bar)
            axes.plot(point["mean"], y, **settings, markerfacecolor=settings["color"] if point["complete"] else "white")
        if level is not None:
            axes.axvline(level, color=FAINT, linewidth=0.7, zorder=1)
        named = labels if place % columns == 0 else []
        axes.set_yticks(range(len(named)), named)
        axes.grid(False, axis="y")
        for stripe in range(0, len(rows), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
        last = place + columns >= len(titles) or points["axis"].nunique() > 1
        label = canvas.wrapped(own["axis"].iloc[0], (study.width - canvas.text_width(labels)) / columns)
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=label if last else "", ylabel="")
        axes.tick_params(labelbottom=True)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        for text, row in zip(axes.get_yticklabels(), rows, strict=False):
            text.set_fontweight("bold" if study.highlight and row == study.name(study.highlight) else "normal")
    keys = {study.name(method): settings | {"dashes": ()} for method, settings in styles.items()}
    canvas.legend(study, figure, keys if shared else {})
    return figure
