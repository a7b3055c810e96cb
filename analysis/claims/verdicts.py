"""The rule for a verdict: a claim names a region, and its interval lies inside it, outside it, or across its edge."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from afaray.report import words
from afaray.results.pooling import pooled_mean
from afaray.results.statistics import Estimate

FAILS, UNTESTED, TOO_CLOSE, HOLDS = WORST_FIRST = "does not hold", "too few seeds", "too close to say", "holds"
MARGIN = 2
"""Scores that differ by fewer points count as alike."""
_DECIMALS = 9


@dataclass(frozen=True)
class Region:
    """Its edges are outside it, so a tie in every seed is no win."""

    above: float = -math.inf
    below: float = math.inf

    def __str__(self) -> str:
        if self.above == -self.below:
            return f"within ±{self.below:g}"
        return f"above {self.above:g}" if self.below == math.inf else f"below {self.below:g}"

    def verdict(self, found: Estimate) -> str:
        if not found.has_interval:
            return UNTESTED
        low, high = round(found.low, _DECIMALS), round(found.high, _DECIMALS)
        if self.above < low and high < self.below:
            return HOLDS
        return FAILS if high <= self.above or low >= self.below else TOO_CLOSE

    def depth(self, found: Estimate) -> float:
        """How far inside it the value lies."""
        return -math.inf if math.isnan(found.value) else min(found.value - self.above, self.below - found.value)


POSITIVE, NEGATIVE, ALIKE = Region(above=0), Region(below=0), Region(-MARGIN, MARGIN)


@dataclass(frozen=True, eq=False)
class Claim:
    text: str
    statistic: str
    values: pd.Series | pd.DataFrame | Mapping[str, pd.Series]
    """By data set and seed. If there are several cases, the claim is about every one."""
    region: Region
    figure: str
    """The module of analysis/ that shows it."""
    one_is_enough: bool = False
    is_share: bool = False

    def decide(self) -> tuple[str, str, Estimate]:
        """The verdict, and the case that decides it with its estimate."""
        cases = {"": self.values} if isinstance(self.values, pd.Series) else self.values
        found = {case: estimate(values) for case, values in cases.items()}

        def folder_state(case: str) -> tuple[int, float]:
            return WORST_FIRST.index(self.region.verdict(found[case])), self.region.depth(found[case])

        case = (max if self.one_is_enough else min)(found, key=folder_state)
        return self.region.verdict(found[case]), case, found[case]


def estimate(values: pd.Series) -> Estimate:
    """The mean over data sets of the mean over the seeds that have a value. A data set without one leaves no mean."""
    return pooled_mean([own.dropna().to_numpy(float) for _, own in values.groupby("dataset")])


def each_dataset(values: pd.Series) -> Mapping[str, pd.Series]:
    return dict(list(values.groupby("dataset")))


def in_words(found: Estimate, signed: bool = True) -> str:
    if math.isnan(found.value):
        return "not run"
    return words.estimate(found, 1, signed) + " in every seed" * found.is_a_point


def verdict_table(claims: Iterable[Claim], caveat: str = "") -> str:
    rows = []
    for claim in claims:
        verdict, case, found = claim.decide()
        shown = in_words(found.clipped(0, 100), False) if claim.is_share else in_words(found)
        rule, shown = f"{claim.statistic}: {claim.region}", shown + f" ({case})" * bool(case)
        rows.append([claim.text, f"**{verdict}**", rule, shown, f"`{claim.figure}`"])
    return markdown(["Claim", "Verdict", "What it needs", "Found", "Figure"], rows) + f"\n\n{caveat}" * bool(caveat)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *rows))
