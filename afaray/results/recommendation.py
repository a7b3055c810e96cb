"""The cheapest policy that is nearly as good as buying everything, unless a simpler one cannot be told from it.

Validation rows choose. Test rows only say, in `afaray.results.verdict`, whether to stay with a panel or with nothing.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from afaray.errors import InputError, unknown
from afaray.results.field import Candidate, Choice, Field
from afaray.results.labels import CONDITION, REFERENCES, is_regression, rules_of
from afaray.results.policies import largest_block, mildest, score_column, with_policies
from afaray.results.reading import Results
from afaray.results.statistics import decimals, figure
from afaray.results.verdict import Verdict, weigh


@dataclass(frozen=True)
class Recommendation(Choice):
    """The choice on the validation rows of all seeds.

    Seeds split one table again, so those rows include test rows of each seed, and the policy's own test scores flatter
    it. What to expect of it comes from `by_seed`: see `afaray.results.expectation`.
    """

    dataset: str
    is_regression: bool
    metric: str
    seeds: tuple[int, ...]
    by_seed: tuple[Choice, ...]
    """The same rule applied within each seed, which leaves that seed's test rows unseen."""
    passed_over: Candidate | None
    """The policy that would have been chosen, but holds training rows."""
    n_left_out: int
    """Policies that lack one of `seeds`, or the score."""
    verdict: Verdict | None
    """None if the sweep has neither a panel nor a cell that buys nothing."""

    @property
    def cell_id(self) -> str:
        """The cell to export."""
        return self.policy.cell_ids[0]

    @property
    def classifier(self) -> str:
        return self.policy.classifier

    @property
    def reference_buys_everything(self) -> bool:
        return self.reference.buys_everything

    def name_of(self, classifier: str) -> str:
        """`judge` or `own`, for a sentence."""
        return (
            "the judge" if classifier == "judge" else f"its own {'predictor' if self.is_regression else 'classifier'}"
        )

    @property
    def reason(self) -> str:
        digits = decimals(self.reference.score)
        own, other = (
            f"{each.score:.{digits}f} by {self.name_of(each.classifier)} at a mean cost of {each.cost:.4g}"
            for each in (self.policy, self.reference)
        )
        reference = "buying everything" if self.reference_buys_everything else "the best policy"
        rows = "validation rows" + f", as the mean of {len(self.seeds)} seeds," * (len(self.seeds) > 1)
        short = "" if self.is_near else " It does not come within the margin."
        return f"On {rows} it has {self.metric} {own}; {reference} has {other} (margin {figure(self.margin)}).{short}"


def recommend(
    results: Results,
    dataset: str | None = None,
    *,
    margin: float | None = None,
    metric: str | None = None,
    classifier: str | None = None,
    among: Collection[str] | None = None,
    with_training_rows: bool = False,
) -> Recommendation:
    """The policy of least mean validation cost whose mean validation score is within `margin` of the reference's.

    The reference is the best policy that buys everything or, where the sweep has none, the best of all. `margin` is in
    the metric's units: `Sample.margin` gives the default.
    Only cells without injected missingness count, or else those of the lowest rate. `dataset` may be left out when
    there is only one. Unless `classifier` is given, each policy counts with the better of the judge and its own.

    Where the sweep has panels, an adaptive policy is chosen only if it is shown to save; and where it has a cell that
    buys nothing, that is chosen unless buying helps. Under `require`, it is the cheapest that meets the floor, panel
    or not.

    `among` limits the choice to the policies of these cell ids. The reference stays the same, and if none of them comes
    within the margin, the best of them is returned. Without `with_training_rows`, a policy that holds training rows is
    returned only if there is no other.
    """
    cells = results.cells
    if cells.empty:
        raise InputError(f"{results.folder} has no finished cell yet. See `afaray status`.")
    labels = list(cells["dataset"].unique())
    if dataset is None and len(labels) > 1:
        raise InputError(f"{results.folder} holds several data sets. Name one of: {', '.join(labels)}.")
    dataset = labels[0] if dataset is None else dataset
    if dataset not in labels:
        raise InputError(unknown("data set", dataset, labels))
    cells = results.with_references().cells
    cells = with_policies(cells[cells["dataset"] == dataset], results.datasets)
    wanted = cells[~cells["method"].isin(REFERENCES) if among is None else cells["cell_id"].isin(among)]
    cells = cells.merge(mildest(wanted if len(wanted) else cells)[CONDITION].drop_duplicates())
    metric = metric or results.datasets.set_index("dataset").at[dataset, "metric"]
    return choose(results, cells, metric, classifier, margin, among, with_training_rows)


def choose(
    results: Results,
    cells: pd.DataFrame,
    metric: str,
    classifier: str | None,
    margin: float | None,
    among: Collection[str] | None = None,
    with_training_rows: bool = False,
) -> Recommendation:
    """`recommend` on the cells of one data set and one missingness, as `with_policies` returns them."""
    check_margin(margin)
    results.check_metric(metric)
    column, dataset = "val_" + score_column(metric, classifier or "judge"), cells["dataset"].iloc[0]
    scored = cells[cells[column].notna()]
    wanted = set(scored["policy"])
    if among is not None:
        wanted &= set(cells.loc[cells["cell_id"].isin(among), "policy"])
    if not wanted:
        raise InputError(f"No policy on {dataset} has a {column}. Choose another metric, classifier or method.")
    allowed = wanted if with_training_rows else wanted - set(cells.loc[cells["carries_rows"], "policy"]) or wanted
    require = rules_of(results.facts_of(dataset)).get("require", {})

    def margin_at(score: float) -> float:
        return results.sample(dataset).margin(results.measured(dataset, metric), score) if margin is None else margin

    field = Field(_comparable(scored, allowed), metric, results.sign(dataset, metric), classifier, margin_at, require)
    verdict, left = weigh(results, field, allowed & set(field.policies["policy"]))
    pick = field.pick(left)
    unhindered = pick.overall
    if wanted != allowed:
        unhindered = field.choose(weigh(results, field, wanted & set(field.policies["policy"]))[1])
    return Recommendation(
        **vars(pick.overall),
        dataset=dataset,
        is_regression=is_regression(results.facts_of(dataset)),
        metric=metric,
        seeds=field.seeds,
        by_seed=pick.by_seed,
        passed_over=unhindered.policy if unhindered.policy.carries_rows > pick.overall.policy.carries_rows else None,
        n_left_out=cells["policy"].nunique() - len(field.policies),
        verdict=verdict,
    )


def _comparable(cells: pd.DataFrame, allowed: set[int]) -> pd.DataFrame:
    """Policies that share their seeds. One of them is allowed and, if that can be, one buys everything."""
    seeds_of = cells.groupby("policy")["seed"].agg(frozenset)
    held, full = set(seeds_of[sorted(allowed)]), set(seeds_of[cells.loc[cells["everything"], "policy"].unique()])
    shared = [seeds & others for seeds in full for others in held if seeds & others]
    tried = sorted(shared or [*held, frozenset.intersection(*held)], key=sorted)
    policies, seeds = largest_block(seeds_of.to_dict(), tried)
    return cells[cells["policy"].isin(policies) & cells["seed"].isin(seeds)]


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError(f"margin must be 0 or more, in the metric's units, not {margin!r}. For one point give 0.01.")
