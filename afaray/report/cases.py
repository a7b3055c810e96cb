"""What to expect of the recommended policy on new cases: its scores, its calibration, and its subgroups."""

import math
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from afaray.report import canvas, words
from afaray.report.advice import advice_for, by_merit, cells_of, describe, expectation_for, how_chosen, showcase
from afaray.report.chart import FAINT, Chart, theme
from afaray.report.dots import draw_dots
from afaray.report.episodes import affordable, no_steps
from afaray.report.lines import draw_lines
from afaray.report.points import columns
from afaray.report.study import Study, Unsupported, remembered
from afaray.report.table import Table
from afaray.results.expectation import Expectation
from afaray.results.labels import describe_positive
from afaray.results.new_cases import NEEDS_PROBABILITIES
from afaray.results.outcomes import Outcomes
from afaray.results.statistics import Estimate, widened_for_a_share

_BINS, _ROWS_PER_BIN, _MOST_CURVES = 10, 20, 3
_MOST_LEVELS = 20


def new_cases(study: Study, dataset: str | None = None) -> Table:
    """What the recommendation scores on rows that it never saw, with the interval for new cases."""
    dataset = study.of(dataset)["dataset"].iloc[0]
    expectation, facts = _with_steps(study, dataset), study.sweep.facts[dataset]
    estimates = expectation.from_rows
    shown = [name for name in words.METRIC_NAMES if name in estimates]
    rows = [
        [
            words.capital(words.METRIC_NAMES[name]) + describe_positive(name, facts),
            words.estimate(estimates[name], 2 if name == "mean_cost" else 3),
        ]
        for name in shown
    ]
    data = pd.DataFrame([{"metric": name} | columns(estimates[name]) for name in shown])
    caption = words.sentences(
        study.sweep.mark,
        f"What to expect on {study.title(dataset)}, from {sample_in_words(expectation)}.",
        how_chosen(study, dataset),
        f"95 % intervals for new cases from the same source, from resampling {estimates['mean_cost'].n:,}",
        f"{estimates['mean_cost'].unit}.",
    )
    if (metric := study.metric_of(dataset)) not in estimates and metric in NEEDS_PROBABILITIES:
        caption += f" The {words.METRIC_NAMES[metric]} needs the judge and keep_probabilities: true in the spec."
    bold = {(row, 0) for row, name in enumerate(shown) if name == metric}
    data = data.assign(positive=facts["positive"], n_positive=n_positive(expectation))
    return Table(caption, ["Score", "On new cases"], rows, data, bold)


def reliability(study: Study) -> Chart:
    """Whether the judge's probabilities come true, under the recommended policy and the next best methods."""
    if study.compared_by != "judge":
        raise Unsupported("A reliability curve needs probabilities, and only the judge's are stored.")
    rows, policies = [], []
    for dataset in study.main["dataset"].unique():
        advice = advice_for(study, dataset)
        if _judged(study, advice.cell_id).probabilities is None:
            continue
        others = showcase(study, dataset)
        others = others.sort_values("seed").drop_duplicates("method").set_index("method", drop=False)
        rivals = [method for method in by_merit(study, dataset) if method != advice.policy.method][: _MOST_CURVES - 1]
        cells = pd.concat([cells_of(study, advice.policy)[:1], others.loc[rivals]])
        cells = affordable(study, cells[cells["method"].isin(study.shown_methods)])
        policies += [describe(study, cell["method"], cell["spend"]) for cell in cells.to_dict("records")]
        for cell in cells[["dataset", "method", "spend", "seed", "cell_id"]].to_dict("records"):
            rows += [cell | point for point in _bins(_judged(study, cell["cell_id"]))]
    if not rows:
        raise Unsupported("A reliability curve needs probabilities. Add `keep_probabilities: true` to the spec.")
    points = pd.DataFrame(rows).assign(complete=True)
    points = points.assign(panel=points["dataset"].map(study.title))
    figure, panels = draw_lines(study, points, "Predicted probability", bars=True)
    with theme():
        for axes in panels.values():
            axes.axline((0, 0), slope=1, color=FAINT, linewidth=0.7, zorder=1)
            axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    caption = words.sentences(
        "The judge's final probabilities against how often they came true on the test rows of one seed:",
        f"{words.listing(policies)}."
        if points["dataset"].nunique() == 1
        else "the recommended policy and the next best.",
        "On the diagonal they can be taken at their word. Bars are Wilson's 95 % intervals, of",
        f"{words.span(points['n'])} rows a point, or split_by units where there are any.",
    )
    return Chart(figure, caption, points)


def subgroups(study: Study, dataset: str | None = None) -> Chart:
    """The score and spend to expect of the recommendation, for each level of the `report_by` columns."""
    grouped = [label for label in study.main["dataset"].unique() if has_subgroups(study, label)]
    if not grouped or dataset not in (None, *grouped):
        raise Unsupported("Scores per subgroup need `report_by:` on the data set.")
    dataset = dataset or grouped[0]
    expectation, metric = _with_steps(study, dataset), study.metric_of(dataset)
    if metric not in (overall := expectation.from_rows):
        raise Unsupported(f"The {metric} of a subgroup needs the judge and `keep_probabilities: true`.")
    groups, n_left = _groups(expectation.outcomes)
    rows, method = [], advice_for(study, dataset).policy.method
    for place, (name, members) in enumerate(groups):
        found = expectation.among(members) if place else overall
        n_rows, positives = _typical(map(len, members)), n_positive(expectation, members)
        size = f"{n_rows:,}" + ("" if positives is None else f"; {positives:,} positive")
        row = {"subgroup": name, "row": f"{name} ({size})", "n_rows": n_rows, "n_positive": positives}
        for panel, axis, score in (
            ("Quality", study.axis(dataset), metric),
            ("Spend", "Mean cost per case", "mean_cost"),
        ):
            estimate = found.get(score, Estimate(np.nan, np.nan, np.nan, 0))
            rows.append(row | {"panel": panel, "axis": axis, "metric": score} | columns(estimate))
    points = pd.DataFrame(rows).assign(method=method, complete=True)
    figure = draw_dots(study, points, styles={method: canvas.style(study, method) | {"alpha": 1.0}})
    caption = words.sentences(
        f"What to expect on {study.title(dataset)} by subgroup, from {sample_in_words(expectation)}.",
        how_chosen(study, dataset),
        "In brackets, a subgroup's test rows.",
        f"Bars are 95 % intervals for new cases, from resampling each subgroup's {overall[metric].unit}.",
        f"{words.count(n_left, 'smaller level is', 'smaller levels are')} not shown." * (n_left > 0),
    )
    return Chart(figure, caption, points)


def has_subgroups(study: Study, dataset: str) -> bool:
    groups = study.sweep.facts[dataset]["subgroups"]
    return groups is not None and len(groups) > 0


def n_positive(expectation: Expectation, members: Sequence[np.ndarray] = ()) -> int | None:
    """Among a seed's test rows, or those of them that are `members`."""
    pairs = zip(expectation.outcomes, members or repeat(slice(None)), strict=False)
    counts = [count for outcomes, rows in pairs if (count := outcomes.n_positive(rows)) is not None]
    return _typical(counts) if counts else None


def sample_in_words(expectation: Expectation) -> str:
    outcomes, positives = expectation.outcomes, n_positive(expectation)
    rows = "each seed's " * (len(outcomes) > 1) + words.count(_typical(len(each.rows) for each in outcomes), "test row")
    return rows if positives is None else f"{rows}, {positives:,} of them positive ({outcomes[0].facts['positive']})"


def _typical(counts: Iterable[int]) -> int:
    """The mean over seeds, rounded up so that what one seed holds is not shown as none."""
    return math.ceil(np.mean(list(counts)))


def _with_steps(study: Study, dataset: str) -> Expectation:
    if not study.sweep.has_steps:
        raise no_steps(study)
    return expectation_for(study, dataset)


@remembered
def _judged(study: Study, cell_id: str) -> Outcomes:
    if (outcomes := study.results.outcomes(cell_id)) is None:
        raise no_steps(study)
    return outcomes


def _groups(by_seed: Sequence[Outcomes]) -> tuple[list[tuple[str, list[np.ndarray]]], int]:
    """Each subgroup's name with its places among each seed's test rows, and the number of levels left out."""
    groups, n_left = [("All", [np.arange(len(outcomes.rows)) for outcomes in by_seed])], 0
    for group in by_seed[0].facts["subgroups"]:
        codes = [np.nan_to_num(group["codes"][outcomes.rows], nan=-1).astype(int) for outcomes in by_seed]
        counts = pd.Series(np.concatenate(codes)).value_counts()
        n_left += len(counts[_MOST_LEVELS:])
        for code in sorted(counts.index[:_MOST_LEVELS]):
            level = group["levels"][code] if code >= 0 else "empty"
            groups.append((f"{group['column']}: {level}", [np.flatnonzero(own == code) for own in codes]))
    return groups, n_left


def _bins(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Of about equal size. With a positive class its probability is checked, and otherwise the likeliest class's."""
    if outcomes.probabilities is None:
        return []
    named = outcomes.probabilities.argmax(1) if outcomes.positive is None else outcomes.positive
    said, true = outcomes.probabilities[np.arange(len(outcomes.rows)), named], outcomes.labels == named
    n_bins = min(_BINS, max(1, len(said) // _ROWS_PER_BIN))
    bins = np.quantile(said, np.arange(1, n_bins) / n_bins).searchsorted(said)
    axis = "Share predicted right" if outcomes.positive is None else f"Share that is {outcomes.facts['positive']}"
    points = []
    for members in (bins == number for number in np.unique(bins)):
        share, units = float(true[members].mean()), outcomes.units(members)
        n, unit = (int(members.sum()), "test rows") if units is None else (len(np.unique(units)), "split_by units")
        estimate = widened_for_a_share(Estimate(share, share, share, n, f"{unit} (Wilson)"), n, 0.95)
        points.append({"axis": axis, "x": float(said[members].mean())} | columns(estimate))
    return points
