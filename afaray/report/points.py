"""From cells to the points of a figure or the entries of a table: one for each policy."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import pandas as pd

from afaray.report import words
from afaray.report.study import Study, remembered
from afaray.results.labels import CONDITION, SPEND, listing
from afaray.results.statistics import Estimate

_KEPT = ["policy", "dataset", "method", *CONDITION, *SPEND, "spend", "hard", "everything"]


def columns(estimate: Estimate, name: str = "") -> dict[str, Any]:
    """mean, low, high, n and resampled; or NAME, NAME_low and NAME_high."""
    if name:
        return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    ends = {"mean": estimate.value, "low": estimate.low, "high": estimate.high}
    return ends | {"n": estimate.n, "resampled": estimate.unit}


def estimate_of(point: Mapping[str, Any], name: str = "") -> Estimate:
    keys = (name, f"{name}_low", f"{name}_high") if name else ("mean", "low", "high")
    return Estimate(point[keys[0]], point[keys[1]], point[keys[2]], point["n"])


def policy_points(study: Study, cells: pd.DataFrame) -> pd.DataFrame:
    """Each policy's score and cost over its seeds. It is `complete` if it lacks none."""
    points = cells.drop_duplicates("policy")[_KEPT].reset_index(drop=True)
    metrics, members = points["dataset"].map(study.metric_of), cells.groupby("policy").indices
    scores, costs = cells["score"].to_numpy(), cells["mean_cost"].to_numpy()
    rows = [
        columns(study.estimate(scores[members[policy]], dataset))
        | columns(study.estimate(costs[members[policy]], dataset, "mean_cost"), "cost")
        for policy, dataset in zip(points["policy"], points["dataset"], strict=True)
    ]
    points = points.assign(metric=metrics).join(pd.DataFrame(rows))
    return points.assign(complete=completeness(study, points), state="finished")


def completeness(study: Study, points: pd.DataFrame) -> list[bool]:
    return list(map(study.sweep.is_complete, points["policy"], points["n"]))


def with_gaps(
    study: Study, points: pd.DataFrame, like: Iterable[str] = ("dataset", *CONDITION, "hard")
) -> pd.DataFrame:
    """`points`, and a row without a mean for each absent policy that agrees with one of them in the columns `like`."""
    gaps = study.select(study.sweep.absent)
    if len(gaps) and (keys := list(like)):
        gaps = gaps.merge(points[keys].drop_duplicates())
    if gaps.empty:
        return points
    return pd.concat([points, gaps[[*_KEPT, "state"]].assign(n=0, complete=True)], ignore_index=True)


def notes(study: Study, points: pd.DataFrame, intervals: str = "") -> str:
    """What a caption has to say about the intervals, and about all that is missing."""
    drawn, gaps = points[points["mean"].notna()], points[points["mean"].isna()]
    return words.sentences(
        intervals or study.interval_note(drawn["n"]),
        "" if drawn["complete"].all() else "A hollow marker lacks some seeds, and with one seed it has no interval.",
        f"Points are missing for {names(study, gaps['method'].unique())}." if len(gaps) else "",
        unseen(study),
    )


@remembered
def unseen(study: Study) -> str:
    """Names the chosen data sets and methods that have no score at all, and so get no panel, line or column."""
    unfinished, unscored = [], []
    planned = [pair for pair in product(study.shown_datasets, study.shown_methods) if study.sweep.plans(*pair)]
    for side, kind in enumerate(("dataset", "method")):
        shown = dict.fromkeys(pair[side] for pair in planned)
        finished, scored = (set(cells[kind].unique()) for cells in (study.chosen, study.cells))
        unfinished += [label for label in shown if label not in finished]
        unscored += [label for label in shown if label in finished - scored]
    return words.sentences(
        f"Nothing is finished for {names(study, unfinished)}." * bool(unfinished),
        f"Without this score, so not shown: {names(study, unscored)}." * bool(unscored),
    )


def table_caption(study: Study, *sentences: str) -> str:
    """With all that the sweep lacks, so that the mark travels with the table's files."""
    return words.sentences(study.sweep.mark, *sentences, unseen(study))


def names(study: Study, labels: Iterable[str], most: int = 6) -> str:
    return listing(map(study.name, labels), most)


def candidates(cells: pd.DataFrame) -> dict[str, str]:
    """How many settings each method's tuning chose from."""
    return cells["n_candidates"].fillna(1).astype(int).groupby(cells["method"]).agg(words.span).to_dict()
