"""Which policy to use on a data set, and which policy of each method stands in figures of one budget."""

from collections import Counter

import pandas as pd

from afaray.errors import InputError
from afaray.report import words
from afaray.report.episodes import no_steps
from afaray.report.study import Study, Unsupported, at_budget, remembered
from afaray.results.expectation import Expectation
from afaray.results.field import Candidate
from afaray.results.labels import CONDITION, PANEL, REFERENCES, listing, present
from afaray.results.recommendation import Recommendation, choose
from afaray.results.saved import Saved


@remembered
def advice_for(study: Study, dataset: str) -> Recommendation:
    """The recommendation among the chosen methods; without a choice, the references may be recommended too.

    It is measured against buying everything and against the panels, whichever methods ran them.
    """
    own, every = study.of(dataset), study.sweep.with_references
    alike = every[every["dataset"] == dataset].merge(own[CONDITION].iloc[:1])
    cells = alike[alike["fixed"] | alike["policy"].isin(own["policy"])]
    among, metric = own["cell_id"] if study.methods else None, study.metric_of(dataset)
    try:
        return choose(study.results, cells, metric, study.classifier, study.margin, among, study.with_training_rows)
    except InputError as error:
        raise Unsupported(str(error)) from None


@remembered
def expectation_for(study: Study, dataset: str) -> Expectation:
    return Expectation(study.results, advice_for(study, dataset))


@remembered
def saved_for(study: Study, dataset: str) -> Saved | None:
    """None if the folder lacks its steps."""
    return Saved.of(expectation_for(study, dataset))


def saved_policy(study: Study, dataset: str | None) -> tuple[str, Saved]:
    """The label, by default the first data set's, and its `saved_for`."""
    dataset = study.of(dataset)["dataset"].iloc[0]
    if (saved := saved_for(study, dataset)) is None:
        raise no_steps(study)
    return dataset, saved


def saved_policies(study: Study, of_numbers: bool) -> dict[str, Saved]:
    """By data set of this task, wherever the folder has the steps."""
    datasets = [label for label in study.main["dataset"].unique() if study.predicts_a_number(label) == of_numbers]
    if not datasets:
        raise Unsupported(f"That needs a data set that has {'a number' if of_numbers else 'classes'} to predict.")
    if not (found := {label: saved for label in datasets if (saved := saved_for(study, label))}):
        raise no_steps(study)
    return found


def has_sheet(study: Study, dataset: str) -> bool:
    """Whether it gets a page for whoever signs: a user's table does, and a table with real prices if it is alone."""
    priced = present(study.sweep.facts[dataset]["currency"]) and len(study.shown_datasets) == 1
    return (dataset in study.sweep.targets or priced) and saved_for(study, dataset) is not None


def how_chosen(study: Study, dataset: str) -> str:
    """The policies and classifiers behind `expectation_for`."""
    advice = advice_for(study, dataset)
    picks = Counter(
        f"{describe(study, each.method, each.spend)} with {advice.name_of(each.classifier)}"
        for each in (choice.policy for choice in advice.by_seed)
    )
    if len(advice.seeds) == 1:
        return f"The test rows played no part in the choice of {next(iter(picks))}."
    counted = (f"{policy} in {words.count(n, 'seed')}" for policy, n in picks.most_common())
    return (
        f"The choice was made again within each of {len(advice.seeds)} seeds, and scored on the test rows that it "
        f"never saw: it took {listing(counted, 5)}."
    )


def cells_of(study: Study, candidate: Candidate) -> pd.DataFrame:
    """The one to save comes first."""
    cells = study.sweep.with_references
    return cells.iloc[pd.Index(cells["cell_id"]).get_indexer(list(candidate.cell_ids))]


def describe(study: Study, method: str, spend: str) -> str:
    if method in REFERENCES:
        return study.name(method) + f" within {words.spend(spend.split()[0])}" * (method == PANEL)
    return f"{study.name(study.sweep.methods[method])} at {words.spend(spend)}"


def describe_saved(study: Study, saved: Saved) -> str:
    policy = saved.expectation.recommendation.policy
    return describe(study, policy.method, policy.spend)


def largest_budgets(study: Study, cells: pd.DataFrame) -> pd.DataFrame:
    """For each data set and method, the cells of one spend, whatever their missingness.

    That is the study's budget; or else the largest hard budget short of everything, everything, or the dearest alpha.
    """
    if study.budget is not None:
        return at_budget(cells, study.budget)
    keys = ["dataset", "method", "spend"]
    spends = cells.groupby(keys, as_index=False)[["hard", "everything", "budget", "val_mean_cost"]].mean()
    spends = spends.sort_values(
        ["hard", "everything", "budget", "val_mean_cost"], ascending=[False, True, False, False]
    )
    return cells.merge(spends.drop_duplicates(["dataset", "method"])[keys])


def describe_budgets(study: Study, cells: pd.DataFrame) -> str:
    """A sentence on the spends that `largest_budgets` chose."""
    spends = cells.groupby("dataset", sort=False)["spend"].unique()
    if cells["spend"].nunique() == 1:
        return f"All at {words.spend(cells['spend'].iloc[0])}."
    if (spends.map(len) > 1).any():
        return "Each method is at its own budget or alpha, which the CSV gives."
    return f"At {listing((f'{words.spend(own[0])} on {study.name(name)}' for name, own in spends.items()), 30)}."


@remembered
def showcase(study: Study, dataset: str) -> pd.DataFrame:
    """One policy's cells for each method: at the study's budget, or else as near as can be to the recommended policy.

    If that buys everything, there is little to see, and the largest budget that does not takes its place.
    """
    cells = study.of(dataset)
    if study.budget is not None:
        return at_budget(cells, study.budget)
    policies = cells.groupby("policy", sort=False).agg(
        method=("method", "first"),
        spend=("spend", "first"),
        everything=("everything", "first"),
        hard=("hard", "first"),
        cost=("val_mean_cost", "mean"),
    )
    advised = advice_for(study, dataset).policy
    nearest_in_cost = (policies["cost"] - advised.cost).abs().idxmin()
    anchor = policies.loc[
        nearest_in_cost if advised.method in REFERENCES else cells_of(study, advised)["policy"].iloc[0]
    ]
    if anchor["everything"]:
        anchor = policies.sort_values(["everything", "hard", "cost"], ascending=[True, False, False]).iloc[0]
    policies = policies.assign(
        another=policies.index != anchor.name,
        # An alpha means another spend to each method.
        other_spend=(policies["spend"] != anchor["spend"]) | anchor["spend"].startswith("alpha"),
        distance=(policies["cost"] - anchor["cost"]).abs(),
    )
    nearest = policies.sort_values(["another", "other_spend", "distance"], kind="stable").drop_duplicates("method")
    return cells[cells["policy"].isin(nearest.index)]


def by_merit(study: Study, dataset: str) -> list[str]:
    """The showcase's methods: the recommended, the highlighted, and then the best on validation rows first."""
    scores = showcase(study, dataset).groupby("method")["val_score"].mean() * study.sign(dataset)
    order = [advice_for(study, dataset).policy.method, study.highlight, *scores.sort_values(ascending=False).index]
    return [method for method in dict.fromkeys(order) if method is not None and method in scores]
