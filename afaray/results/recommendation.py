"""The cheapest policy that is nearly as good as buying everything. Test scores play no part in it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from afaray.errors import InputError, unknown
from afaray.results.labels import CONDITION, describe_spend
from afaray.results.policies import (
    CLASSIFIER_NAMES,
    largest_block,
    mildest,
    own_is_better,
    score_column,
    sign,
    with_policies,
)
from afaray.results.reading import Results

DEFAULT_MARGIN = 0.01
# Losses have no fixed scale, so their default margin is a share of the reference's loss.
DEFAULT_SHARE_OF_LOSS = 0.05
_ROUNDING = 1e-12
_NEARLY_ALL = 0.99


@dataclass(frozen=True)
class Candidate:
    """A policy, with its means on validation rows over the seeds that were compared."""

    method: str
    spend: str
    """Its budget, alpha or target cost in words."""
    cell_ids: tuple[str, ...]
    """One for each seed, the lowest seed first."""
    score: float
    cost: float
    classifier: str
    """`judge` or `own`: whose score it is."""
    buys_everything: bool
    carries_rows: bool
    """Whether its file would hold training rows."""


@dataclass(frozen=True)
class Choice:
    policy: Candidate
    reference: Candidate
    """What the margin is measured from."""
    margin: float


@dataclass(frozen=True)
class Recommendation(Choice):
    """The choice on the validation rows of all seeds.

    Seeds split one table again, so those rows include test rows of each seed, and the policy's own test scores flatter
    it. What to expect of it comes from `by_seed`: see `afaray.results.expectation`.
    """

    dataset: str
    metric: str
    seeds: tuple[int, ...]
    by_seed: tuple[Choice, ...]
    """The same rule applied within each seed, which leaves that seed's test rows unseen."""
    passed_over: Candidate | None
    """The policy that would have been chosen, but holds training rows."""
    n_left_out: int
    """Policies that lack one of `seeds`, or the score."""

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

    @property
    def reason(self) -> str:
        own, other = (
            f"{each.score:.3f} by {CLASSIFIER_NAMES[each.classifier]} at a mean cost of {each.cost:.4g}"
            for each in (self.policy, self.reference)
        )
        reference = "buying everything" if self.reference_buys_everything else "the best policy"
        return f"On validation rows it has {self.metric} {own}; {reference} has {other} (margin {self.margin:.3g})."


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
    the metric's units: by default 0.01, or for a loss 5 % of the reference's. Only cells without injected missingness
    count, or else those of the lowest rate. `dataset` may be left out when there is only one. Unless `classifier` is
    given, each policy counts with the better of the judge and its own classifier.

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
    cells = cells[cells["dataset"] == dataset]
    cells = with_policies(cells, results.datasets)
    if among is not None and (wanted := cells[cells["cell_id"].isin(among)]).size:
        cells = cells.merge(mildest(wanted)[CONDITION].drop_duplicates())
    metric = metric or results.datasets.set_index("dataset").at[dataset, "metric"]
    return choose(mildest(cells), metric, classifier, margin, among, with_training_rows)


def choose(
    cells: pd.DataFrame,
    metric: str,
    classifier: str | None,
    margin: float | None,
    among: Collection[str] | None = None,
    with_training_rows: bool = False,
) -> Recommendation:
    """`recommend` on the cells of one data set and one missingness, as `with_policies` returns them."""
    check_margin(margin)
    column, dataset = "val_" + score_column(metric, classifier or "judge"), cells["dataset"].iloc[0]
    scored = cells[cells[column].notna()]
    wanted = set(scored["policy"])
    if among is not None:
        wanted &= set(cells.loc[cells["cell_id"].isin(among), "policy"])
    if not wanted:
        raise InputError(f"No policy on {dataset} has a {column}. Choose another metric, classifier or method.")
    allowed = wanted if with_training_rows else wanted - set(cells.loc[cells["carries_rows"], "policy"]) or wanted
    field = _Field(_comparable(scored, allowed), metric, classifier, margin)
    choice, unhindered = (field.choose(policies, slice(None)) for policies in (allowed, wanted))
    return Recommendation(
        choice.policy,
        choice.reference,
        choice.margin,
        dataset,
        metric,
        field.seeds,
        tuple(field.choose(allowed, slice(place, place + 1)) for place in range(len(field.seeds))),
        None if unhindered.policy == choice.policy else unhindered.policy,
        cells["policy"].nunique() - len(field.policies),
    )


def _comparable(cells: pd.DataFrame, allowed: set[int]) -> pd.DataFrame:
    """Policies that share their seeds. One of them is allowed and, if that can be, one buys everything."""
    seeds_of = cells.groupby("policy")["seed"].agg(frozenset)
    held, full = set(seeds_of[sorted(allowed)]), set(seeds_of[cells.loc[cells["everything"], "policy"].unique()])
    shared = [seeds & others for seeds in full for others in held if seeds & others]
    tried = sorted(shared or [*held, frozenset.intersection(*held)], key=sorted)
    policies, seeds = largest_block(seeds_of.to_dict(), tried)
    return cells[cells["policy"].isin(policies) & cells["seed"].isin(seeds)]


class _Field:
    """The validation results of policies that share their seeds, as arrays [policies, seeds]."""

    def __init__(self, cells: pd.DataFrame, metric: str, classifier: str | None, margin: float | None) -> None:
        cells = cells.drop_duplicates(["policy", "seed"]).sort_values(["policy", "seed"])
        self.policies, self.seeds = cells.drop_duplicates("policy"), tuple(map(int, cells["seed"].unique()))
        self._metric, self._classifier, self._margin = metric, classifier, margin
        columns = ("cell_id", "val_mean_cost", f"val_{metric}", f"val_own_{metric}")
        self._ids, self._costs, self._judge, self._own = (
            cells[column].to_numpy().reshape(-1, len(self.seeds)) for column in columns
        )

    def choose(self, allowed: set[int], seeds: slice) -> Choice:
        judge, own, costs = self._judge[:, seeds], self._own[:, seeds], self._costs[:, seeds].mean(1)
        if self._classifier is None:
            by_own = own_is_better(judge, own, self._metric)
        else:
            by_own = np.full(len(costs), self._classifier == "own")
        scores = np.where(by_own, own.mean(1), judge.mean(1))
        # Some methods leave unspent a budget that would buy everything.
        everything = self.policies["everything"].to_numpy() & (costs >= _NEARLY_ALL * costs.max())
        gains, is_allowed = sign(self._metric) * scores, self.policies["policy"].isin(allowed).to_numpy()
        reference, margin = np.lexsort((costs, -gains, ~everything))[0], self._margin
        if margin is None:
            margin = DEFAULT_MARGIN if sign(self._metric) > 0 else DEFAULT_SHARE_OF_LOSS * scores[reference]
        near = is_allowed & (gains >= min(gains[reference] - margin, gains[is_allowed].max()) - _ROUNDING)
        # A soft budget that ends up buying everything must not pass for a saving.
        chosen = np.lexsort((~everything, -gains, costs.round(9), ~near))[0]

        def candidate(place: int) -> Candidate:
            policy = self.policies.iloc[place]
            return Candidate(
                policy["method"],
                describe_spend(policy),
                tuple(self._ids[place, seeds]),
                float(scores[place]),
                float(costs[place]),
                "own" if by_own[place] else "judge",
                bool(everything[place]),
                bool(policy["carries_rows"]),
            )

        return Choice(candidate(chosen), candidate(reference), float(margin))


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError(f"margin must be 0 or more, in the metric's units, not {margin!r}. For one point give 0.01.")
