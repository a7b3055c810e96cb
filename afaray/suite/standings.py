"""How methods rank on a suite's problems, each of which is a data set under one kind of missingness."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from afaray.results.labels import CONDITION, SPEND, describe_data
from afaray.results.policies import with_policies
from afaray.results.reading import Results
from afaray.results.statistics import Estimate, decimals

Table = tuple[list[str], list[list[str]]]
"""A header and rows."""


@dataclass(frozen=True, eq=False)
class Standing:
    """Of one problem."""

    results: Results
    title: str
    dataset: str
    metric: str
    scores: pd.DataFrame
    """[seeds, methods]: the judge's test score, averaged over the budgets."""

    @property
    def places(self) -> pd.Series:
        """From the best. Equals share the mean of their places."""
        gains = self.results.sign(self.dataset, self.metric) * self.scores.mean()
        return gains.rank(ascending=False).sort_values(kind="stable")

    def score(self, method: str) -> Estimate:
        return self.results.estimate(self.dataset, self.metric, self.scores[method])

    def difference(self, method: str, rival: str) -> Estimate:
        """Seed by seed."""
        return self.results.difference(self.dataset, self.metric, self.scores[method] - self.scores[rival])

    def verdict(self, method: str, rival: str) -> int:
        """1 if `method` is better beyond the interval, -1 if it is worse, and otherwise 0."""
        gap = self.difference(method, rival)
        return self.results.sign(self.dataset, self.metric) * (int(gap.low > 0) - int(gap.high < 0))


def standings(results: Results, method: str | None = None) -> Iterator[Standing]:
    """On the seeds and budgets that `method` has, or else that any has. A method that lacks one of them is left out."""
    for _, cells in with_policies(results.cells, results.datasets).groupby(["dataset", *CONDITION], dropna=False):
        first = cells.iloc[0]
        metric = results.facts_of(first["dataset"])["metric"]
        cells = cells.assign(spend=cells.groupby(SPEND, dropna=False).ngroup())
        scores = cells.pivot(index=["seed", "spend"], columns="method", values=metric).dropna(how="all")
        if method is not None:
            scores = scores[scores[method].notna()] if method in scores else scores[:0]
        if not (scores := scores.dropna(axis="columns")).empty:
            yield Standing(results, describe_data(first), first["dataset"], metric, scores.groupby("seed").mean())


def leaderboard(problems: list[Standing], method: str | None = None) -> Table:
    """By the share of the other methods that each is ahead of, on average over its problems."""
    ranked = [each.places for each in problems if len(each.places) > 1]
    shares = pd.DataFrame([(len(places) - places) / (len(places) - 1) for places in ranked])
    means = shares.mean().sort_index().sort_values(ascending=False, kind="stable")
    header, rows = ["place", "method", "ahead of", "problems"], []
    for rival, place in means.rank(ascending=False).items():
        rows.append([f"{place:g}", rival, f"{100 * means[rival]:.0f} %", str(shares[rival].count())])
        if method is not None:
            verdicts = [each.verdict(method, rival) for each in problems if rival in each.scores]
            rows[-1].append("" if rival == method else ", ".join(str(verdicts.count(each)) for each in (1, 0, -1)))
    return header + [f"{method} is better, level, worse"] * (method is not None), rows


def against_the_best(problems: list[Standing], method: str) -> Table:
    rows = []
    for each in problems:
        places, score = each.places, each.score(method).value
        best = next((rival for rival in places.index if rival != method), None)
        gap = ["-", "-"] if best is None else [best, each.difference(method, best).in_words(signed=True)]
        place = f"{places[method]:g} of {len(places)}"
        rows.append([each.title, each.metric, f"{score:.{decimals(score)}f}", place, *gap, str(len(each.scores))])
    return ["problem", "metric", "score", "place", "best other", "difference", "seeds"], rows


def ranking(problem: Standing) -> Table:
    rows = [[f"{place:g}", method, problem.score(method).in_words()] for method, place in problem.places.items()]
    return ["place", "method", problem.metric], rows
