"""The table and the cautions that close a run."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

from afaray.cli.display import print_table
from afaray.errors import InputError, say
from afaray.results.labels import describe_data, describe_positive, describe_spend, present

if TYPE_CHECKING:
    from afaray.results.reading import Results


def print_summary(results: "Results") -> None:
    two_classes = {row.dataset for row in results.datasets.itertuples() if len(row.classes) == 2}
    pairs = zip(results.summary().to_dict("records"), results.summary("auroc").to_dict("records"), strict=True)
    for title, of_data in groupby(pairs, lambda pair: describe_data(pair[0])):
        lines = list(of_data)
        first = lines[0][0]
        n_scores = 2 if first["dataset"] in two_classes else 1
        sections = [
            [[spend, line[0]["method"], *map(_estimate, line[:n_scores]), *_facts(line[0])] for line in of_spend]
            for spend, of_spend in groupby(lines, lambda pair: describe_spend(pair[0]))
        ]
        metric = first["metric"] + describe_positive(first["metric"], results.facts[first["dataset"]])
        header = ["budget", "method", *[metric, "auroc"][:n_scores], "cost", "seeds"]
        print_table(f"{title}: the judge's test score, mean [95 % interval over seeds]", header, sections)


def print_verdicts(results: "Results") -> None:
    """For each data set that has references to compare with."""
    from afaray.results.expectation import Expectation, by_kind
    from afaray.results.recommendation import recommend
    from afaray.results.saved import in_short
    from afaray.results.verdict_words import ROLES, about_adapting, about_buying, in_words

    cells = results.with_references().cells
    compared = set(cells.loc[(cells["method_name"] == "panel") & (cells["missing_rate"] == 0), "dataset"])
    for dataset in sorted(compared & set(results.cells["dataset"])):
        try:
            advice = recommend(results, dataset)
        except InputError:  # no cell has the score
            continue
        if advice.verdict is None:
            continue
        rows = [
            [ROLES[kind], each.score(advice.metric).in_words(), f"{each.spend.value:.2f}"]
            for kind, each in by_kind(results, advice).items()
        ]
        title = f"{dataset}: on new cases, each with its better classifier [95 % interval]"
        print_table(title, ["", advice.metric, "cost"], [rows])
        spend = "budget " * advice.policy.spend[0].isdigit() + advice.policy.spend
        policy = in_words(results, advice.policy) or f"{advice.policy.method} at {spend}"
        sentences = [f"\nRecommended: {policy}.", *in_short(Expectation(results, advice))]
        sentences += [about_adapting(advice), about_buying(advice, advice.metric)]
        say("\n".join(filter(None, sentences)))


def print_cautions(cautions: Iterable[str]) -> None:
    """To standard output, so that they stay with the figures that they qualify."""
    for caution in cautions:
        say(f"Warning: {caution}")


def _estimate(row: dict[str, Any]) -> str:
    from afaray.results.statistics import Estimate

    return Estimate(row["mean"], row["low"], row["high"], row["n_seeds"]).in_words() if present(row["mean"]) else "-"


def _facts(row: dict[str, Any]) -> list[str]:
    return [f"{row['mean_cost']:.2f}", str(row["n_seeds"])]
