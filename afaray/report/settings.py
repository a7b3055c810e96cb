"""The score against a setting that the spec varies, of a method or of a data set."""

import math

import pandas as pd

from afaray.errors import unknown
from afaray.report import canvas, words
from afaray.report.advice import describe_budgets, largest_budgets
from afaray.report.chart import Chart, theme
from afaray.report.lines import draw_lines
from afaray.report.points import notes, policy_points, with_gaps
from afaray.report.study import Study, Unsupported
from afaray.results.labels import CONDITION

# Values that span a larger factor go on a logarithmic axis.
_LINEAR_SPAN = 20
_MOST_TICKS = 8


def varied_settings(study: Study) -> dict[str, str]:
    """Each setting with two values or more, and whose it is: `method` or `dataset`."""
    values: dict[tuple[str, str], set[str]] = {}
    for kind in ("dataset", "method"):
        for label in study.main[kind].unique():
            for setting, value in words.split_label(label)[1].items():
                values.setdefault((setting, kind), set()).add(value)
    return {setting: kind for (setting, kind), seen in values.items() if len(seen) > 1}


def varied_setting(study: Study, setting: str | None = None) -> Chart:
    """The test score against a key of `vary:`, by default the first."""
    if not (varied := varied_settings(study)):
        raise Unsupported("The sweep varies no setting. Add `vary:` to a method or a data set.")
    setting = setting or next(iter(varied))
    if setting not in varied:
        raise Unsupported(unknown("varied setting", setting, varied))
    kind = varied[setting]
    split = {label: words.split_label(label) for label in (*study.shown_methods, *study.shown_datasets)}
    value_of = {label: values[setting] for label, (_, values) in split.items() if setting in values}
    cells = largest_budgets(study, study.main[study.main[kind].isin(value_of)])
    points = with_gaps(study, policy_points(study, cells), ["dataset", *CONDITION, "spend"])
    points = canvas.in_panels(study, points[points[kind].isin(value_of)])
    points = points.assign(value=points[kind].map(value_of))
    rest = points[kind].map({label: _without(label, setting) for label in value_of})
    lines = None
    if kind == "method":
        firsts = points["method"].groupby(rest, sort=False).first()
        lines = {line: canvas.style(study, method) for line, method in firsts.items()}
        points = points.assign(label=points["method"], method=rest)
    else:
        points = points.assign(panel=rest.map(study.name))

    values = list(points["value"].unique())
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").astype(float)
    numeric = bool(numbers.map(math.isfinite).all())
    places = dict(zip(values, numbers if numeric else range(len(values)), strict=True))
    points = points.assign(x=points["value"].map(places))
    figure, panels = draw_lines(study, points, setting, bars=True, lines=lines)
    with theme():
        for axes in panels.values():
            logarithmic = numeric and 0 < numbers.min() < numbers.max() / _LINEAR_SPAN
            if logarithmic:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.minorticks_off()
            if not numeric or (len(values) <= _MOST_TICKS and (logarithmic or _far_apart(numbers))):
                width = study.width * axes.get_position().width / len(values)
                axes.set_xticks(list(places.values()), [canvas.wrapped(value, width) for value in values])
    caption = f"Test score by {study.scorer} against {setting}. {describe_budgets(study, cells)}"
    return Chart(figure, f"{caption} {notes(study, points)}", points)


def _far_apart(numbers: pd.Series) -> bool:
    return numbers.sort_values().diff().min() * _MOST_TICKS >= numbers.max() - numbers.min()


def _without(label: str, setting: str) -> str:
    entry, values = words.split_label(label)
    others = ",".join(f"{key}={value}" for key, value in values.items() if key != setting)
    return f"{entry}[{others}]" if others else entry
