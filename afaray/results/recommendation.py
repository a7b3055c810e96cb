"""The cheapest policy that is nearly as good as buying everything. Test scores play no part in it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from afaray.errors import InputError, unknown
from afaray.results.labels import CONDITION, describe_spend
from afaray.results.policies import largest_block, mildest, score_column, sign, with_policies
from afaray.results.reading import Results

DEFAULT_MARGIN = 0.01
# Losses have no fixed scale, so their default margin is a share of the reference's loss.
DEFAULT_SHARE_OF_LOSS = 0.05
_ROUNDING = 1e-12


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


@dataclass(frozen=True)
class Recommendation:
    dataset: str
    metric: str
    classifier: str
    margin: float
    seeds: tuple[int, ...]
    policy: Candidate
    reference: Candidate
    """What the margin is measured from."""
    reference_buys_everything: bool
    n_left_out: int
    """Policies that lack one of `seeds`, or the score."""

    @property
    def reason(self) -> str:
        reference = "buying everything" if self.reference_buys_everything else "the best policy"
        score = f"{self.metric} by {'the judge' if self.classifier == 'judge' else 'its own classifier'}"
        return (
            f"On validation rows it has {score} {self.policy.score:.3f} at a mean cost of {self.policy.cost:.4g}; "
            f"{reference} has {self.reference.score:.3f} at {self.reference.cost:.4g} (margin {self.margin:.3g})."
        )


def recommend(
    results: Results,
    dataset: str | None = None,
    *,
    margin: float | None = None,
    metric: str | None = None,
    classifier: str = "judge",
    among: Collection[str] | None = None,
) -> Recommendation:
    """The policy of least mean validation cost whose mean validation score is within `margin` of the reference's.

    The reference is the best policy that buys everything or, where the sweep has none, the best of all. `margin` is in
    the metric's units: by default 0.01, or for a loss 5 % of the reference's. Only cells without injected missingness
    count, or else those of the lowest rate. `dataset` may be left out when there is only one.

    `among` limits the choice to the policies of these cell ids. The reference stays the same, and if none of them comes
    within the margin, the best of them is returned.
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
    return choose(mildest(cells), metric, classifier, margin, among)


def choose(
    cells: pd.DataFrame, metric: str, classifier: str, margin: float | None, among: Collection[str] | None = None
) -> Recommendation:
    """`recommend` on the cells of one data set and one missingness, as `with_policies` returns them."""
    check_margin(margin)
    column, dataset = "val_" + score_column(metric, classifier), cells["dataset"].iloc[0]
    n_policies, scored = cells["policy"].nunique(), cells[cells[column].notna()]
    seeds_of = scored.groupby("policy")["seed"].agg(frozenset)
    wanted = cells["policy"] if among is None else cells.loc[cells["cell_id"].isin(among), "policy"]
    held = set(seeds_of[seeds_of.index.isin(wanted)])
    if not held:
        raise InputError(f"No policy on {dataset} has a {column}. Choose another metric, classifier or method.")
    # The seeds must leave a wanted policy to choose and, if they can, one that buys everything.
    full = set(seeds_of[scored.loc[scored["everything"], "policy"].unique()])
    shared = [seeds & others for seeds in full for others in held if seeds & others]
    tried = sorted(shared or [*held, frozenset.intersection(*held)], key=sorted)
    policies, seeds = largest_block(seeds_of.to_dict(), tried)
    scored = scored[scored["policy"].isin(policies) & scored["seed"].isin(seeds)].sort_values("seed")
    means = scored.groupby("policy").agg(
        score=(column, "mean"),
        cost=("val_mean_cost", "mean"),
        everything=("everything", "first"),
        method=("method", "first"),
    )
    means["gain"] = sign(metric) * means["score"]
    allowed = means[means.index.isin(wanted)]
    references = means[means["everything"]] if means["everything"].any() else means
    reference = references.sort_values(["gain", "cost"], ascending=[False, True], kind="stable").iloc[0]
    if margin is None:
        margin = DEFAULT_MARGIN if sign(metric) > 0 else DEFAULT_SHARE_OF_LOSS * reference["score"]
    lowest = min(reference["gain"] - margin, allowed["gain"].max())
    near = allowed[allowed["gain"] >= lowest - _ROUNDING].round({"cost": 9})
    # A soft budget that ends up buying everything must not pass for a saving.
    chosen = near.sort_values(["cost", "gain", "everything"], ascending=[True, False, False], kind="stable").iloc[0]

    def candidate(policy: pd.Series) -> Candidate:
        own = scored[scored["policy"] == policy.name]
        spend = describe_spend(own.iloc[0])
        return Candidate(policy["method"], spend, tuple(own["cell_id"]), float(policy["score"]), float(policy["cost"]))

    return Recommendation(
        dataset,
        metric,
        classifier,
        float(margin),
        tuple(sorted(map(int, seeds))),
        candidate(chosen),
        candidate(reference),
        bool(reference["everything"]),
        n_policies - len(means),
    )


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError(f"margin must be 0 or more, in the metric's units, not {margin!r}. For one point give 0.01.")
