"""What to expect of the recommended policy on new cases: its scores, its calibration, and its subgroups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from afaray.report import canvas, words
from afaray.report.advice import advice_for, by_merit, cells_of, describe, showcase
from afaray.report.chart import FAINT, Chart, theme
from afaray.report.dots import draw_dots
from afaray.report.episodes import affordable, episodes, numbered, starts_in
from afaray.report.lines import draw_lines
from afaray.report.points import columns
from afaray.report.study import Study, Unsupported, remembered
from afaray.report.table import Table
from afaray.results.new_cases import NEEDS_PROBABILITIES, for_new_cases
from afaray.results.policies import CLASSIFIERS
from afaray.results.statistics import Estimate, widened_for_a_share

_BINS, _ROWS_PER_BIN, _MOST_CURVES = 10, 20, 3
_MOST_LEVELS = 20
# Beyond this many probabilities, the slow scores that rank rows get an interval only when they are the metric.
_MOST_RATINGS = 100_000


@dataclass(frozen=True, eq=False)
class Outcomes:
    """How each test row of one cell ended."""

    facts: dict[str, Any]
    rows: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    costs: np.ndarray
    probabilities: np.ndarray | None

    @property
    def positive(self) -> int | None:
        return list(self.facts["classes"]).index(self.facts["positive"]) if pd.notna(self.facts["positive"]) else None

    def n_positive(self, among: Any = slice(None)) -> int | None:
        return None if self.positive is None else int((self.labels[among] == self.positive).sum())

    def estimates(self, ranked: bool, among: Any = slice(None)) -> dict[str, Estimate]:
        units, error_costs = self.facts["units"], self.facts["error_costs"]
        return for_new_cases(
            self.labels[among],
            self.predictions[among],
            len(self.facts["classes"]),
            probabilities=self.probabilities[among] if ranked and self.probabilities is not None else None,
            costs=self.costs[among],
            units=None if units is None else units[self.rows[among]],
            positive=self.positive,
            error_costs=None if error_costs is None else np.stack(error_costs),
        )


@remembered
def outcomes_of(study: Study, dataset: str, cell_id: str) -> Outcomes:
    facts, predicted = study.sweep.facts[dataset], CLASSIFIERS[study.classifier] + "prediction"
    # Only the judge's probabilities are stored.
    wanted = ["row", "true_class", predicted, "total_cost", *["probabilities"] * (study.classifier == "judge")]
    pieces = (steps for _, steps in episodes(study, [cell_id], wanted))
    ends = pa.concat_tables(steps.take(np.append(starts_in(steps)[1:], len(steps)) - 1) for steps in pieces)
    probabilities = None
    if "probabilities" in wanted and not ends["probabilities"].null_count:
        probabilities = pc.list_flatten(ends["probabilities"]).to_numpy().reshape(len(ends), -1)
    labels, predictions = (numbered(ends[column], facts["classes"]) for column in ("true_class", predicted))
    return Outcomes(facts, ends["row"].to_numpy(), labels, predictions, ends["total_cost"].to_numpy(), probabilities)


@remembered
def expectations(study: Study, dataset: str) -> tuple[Outcomes, dict[str, Estimate]]:
    """Of the recommended policy's first seed, which is the cell that `afaray export` saves."""
    outcomes = outcomes_of(study, dataset, advice_for(study, dataset).policy.cell_ids[0])
    small = outcomes.probabilities is not None and outcomes.probabilities.size <= _MOST_RATINGS
    return outcomes, outcomes.estimates(small or study.metric_of(dataset) in NEEDS_PROBABILITIES)


def new_cases(study: Study, dataset: str | None = None) -> Table:
    """The recommended policy's scores, with the interval for new cases."""
    dataset = study.of(dataset)["dataset"].iloc[0]
    outcomes, estimates = expectations(study, dataset)
    shown = [name for name in words.METRIC_NAMES if name in estimates]
    rows = [
        [words.capital(words.METRIC_NAMES[name]), words.estimate(estimates[name], 2 if name == "mean_cost" else 3)]
        for name in shown
    ]
    data = pd.DataFrame([{"metric": name} | columns(estimates[name]) for name in shown])
    caption = f"{_whose(study, dataset)} {sample_in_words(outcomes)}. {_resampled(estimates['mean_cost'])}"
    if outcomes.positive is not None:
        caption += f" The positive class is {outcomes.facts['positive']}."
    if (metric := study.metric_of(dataset)) in NEEDS_PROBABILITIES and outcomes.probabilities is None:
        caption += f" The {words.METRIC_NAMES[metric]} needs the judge and keep_probabilities: true in the spec."
    bold = {(row, 0) for row, name in enumerate(shown) if name == metric}
    return Table(caption, ["Score", "On new cases"], rows, data.assign(n_positive=outcomes.n_positive()), bold)


def reliability(study: Study) -> Chart:
    """Whether the judge's probabilities come true, under the recommended policy and the next best methods."""
    if study.classifier != "judge":
        raise Unsupported("A reliability curve needs probabilities, and only the judge's are stored.")
    rows, policies = [], []
    for dataset in study.main["dataset"].unique():
        if expectations(study, dataset)[0].probabilities is None:
            continue
        advice, others = advice_for(study, dataset), showcase(study, dataset)
        others = others.sort_values("seed").drop_duplicates("method").set_index("method", drop=False)
        rivals = [method for method in by_merit(study, dataset) if method != advice.policy.method][: _MOST_CURVES - 1]
        cells = affordable(study, pd.concat([cells_of(study, advice.policy)[:1], others.loc[rivals]]))
        policies += [describe(study, cell["method"], cell["spend"]) for cell in cells.to_dict("records")]
        for cell in cells[["dataset", "method", "spend", "seed", "cell_id"]].to_dict("records"):
            rows += [cell | point for point in _bins(outcomes_of(study, dataset, cell["cell_id"]))]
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
        f"{words.span(points['n'])} rows a point, taken as independent.",
    )
    return Chart(figure, caption, points)


def subgroups(study: Study, dataset: str | None = None) -> Chart:
    """The recommended policy's score and spend for each level of the `report_by` columns."""
    grouped = [label for label in study.main["dataset"].unique() if has_subgroups(study, label)]
    if not grouped or dataset not in (None, *grouped):
        raise Unsupported("Scores per subgroup need `report_by:` on the data set.")
    dataset = dataset or grouped[0]
    (outcomes, overall), metric = expectations(study, dataset), study.metric_of(dataset)
    if metric not in overall:
        raise Unsupported(f"The {metric} of a subgroup needs the judge and `keep_probabilities: true`.")
    groups, n_left = [("All", np.arange(len(outcomes.rows)))], 0
    for group in outcomes.facts["subgroups"]:
        codes = np.nan_to_num(group["codes"][outcomes.rows], nan=-1).astype(int)
        counts = pd.Series(codes).value_counts()
        n_left += len(counts[_MOST_LEVELS:])
        for code in sorted(counts.index[:_MOST_LEVELS]):
            level = group["levels"][code] if code >= 0 else "empty"
            groups.append((f"{group['column']}: {level}", np.flatnonzero(codes == code)))
    rows, method = [], advice_for(study, dataset).policy.method
    for place, (name, members) in enumerate(groups):
        found = outcomes.estimates(metric in NEEDS_PROBABILITIES, members) if place else overall
        positives = outcomes.n_positive(members)
        size = f"{len(members):,}" + ("" if positives is None else f"; {positives:,} positive")
        row = {"subgroup": name, "row": f"{name} ({size})", "n_rows": len(members), "n_positive": positives}
        for panel, axis, score in (
            ("Quality", study.axis(dataset), metric),
            ("Spend", "Mean cost per case", "mean_cost"),
        ):
            estimate = found.get(score, Estimate(np.nan, np.nan, np.nan, 0))
            rows.append(row | {"panel": panel, "axis": axis, "metric": score} | columns(estimate))
    points = pd.DataFrame(rows).assign(method=method, complete=True)
    figure = draw_dots(study, points, styles={method: canvas.style(study, method) | {"alpha": 1.0}})
    caption = words.sentences(
        f"{_whose(study, dataset)} {sample_in_words(outcomes)}, by subgroup. In brackets, a subgroup's test rows.",
        f"Bars are 95 % intervals for new cases, from resampling each subgroup's {overall[metric].unit}.",
        f"{words.count(n_left, 'smaller level is', 'smaller levels are')} not shown." * (n_left > 0),
    )
    return Chart(figure, caption, points)


def has_subgroups(study: Study, dataset: str) -> bool:
    groups = study.sweep.facts[dataset]["subgroups"]
    return groups is not None and len(groups) > 0


def sample_in_words(outcomes: Outcomes) -> str:
    rows = words.count(len(outcomes.rows), "test row")
    return rows if outcomes.positive is None else f"{rows}, {outcomes.n_positive():,} of them positive"


def _whose(study: Study, dataset: str) -> str:
    advice = advice_for(study, dataset)
    policy = describe(study, advice.policy.method, advice.policy.spend)
    return f"On {study.title(dataset)}: {policy}, trained with seed {advice.seeds[0]} and scored by {study.scorer} on"


def _resampled(estimate: Estimate) -> str:
    return f"95 % intervals for new cases from the same source, from resampling {estimate.n:,} {estimate.unit}."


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
        share, n = float(true[members].mean()), int(members.sum())
        estimate = widened_for_a_share(Estimate(share, share, share, n, "test rows (Wilson)"), n, 0.95)
        points.append({"axis": axis, "x": float(said[members].mean())} | columns(estimate))
    return points
