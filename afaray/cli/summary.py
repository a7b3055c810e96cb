"""The table that closes a run."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

from afaray.cli.display import print_table
from afaray.results.labels import describe_data, describe_spend, present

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
        header = ["budget", "method", *[first["metric"], "auroc"][:n_scores], "cost", "seeds"]
        print_table(f"{title}: the judge's test score, mean [95 % interval over seeds]", header, sections)


def _estimate(row: dict[str, Any]) -> str:
    if not present(row["mean"]):
        return "-"
    return f"{row['mean']:.3f}" + (f" [{row['low']:.3f}, {row['high']:.3f}]" if present(row["low"]) else "")


def _facts(row: dict[str, Any]) -> list[str]:
    return [f"{row['mean_cost']:.2f}", str(row["n_seeds"])]
