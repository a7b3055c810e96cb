"""What to expect of a recommendation on new cases: what its rule scores on rows that it never saw.

The rule chooses within each seed, on that seed's validation rows, and is scored on that seed's test rows. Seeds split
one table again, so their scores share its luck, and averaging them does not make the table larger. The mean therefore
keeps the interval of a single seed's test rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from afaray.metrics import SCORES
from afaray.results import intervals, statistics
from afaray.results.field import Candidate
from afaray.results.new_cases import NEEDS_PROBABILITIES, RESAMPLES
from afaray.results.outcomes import Outcomes
from afaray.results.pairing import Pairing
from afaray.results.policies import score_column, sign
from afaray.results.reading import Results
from afaray.results.recommendation import Recommendation
from afaray.results.statistics import Estimate

# Beyond this many probabilities, the slow scores that rank rows are resampled only when they are the metric.
_MOST_RATINGS = 100_000


@dataclass(frozen=True, eq=False)
class Expectation:
    results: Results
    recommendation: Recommendation

    @cached_property
    def outcomes(self) -> list[Outcomes]:
        """Of each seed's choice. Empty if the folder holds no steps."""
        chosen = (choice.policy for choice in self.recommendation.by_seed)
        return list(filter(None, (self.results.outcomes(each.cell_ids[0], each.classifier) for each in chosen)))

    @cached_property
    def from_rows(self) -> dict[str, Estimate]:
        """The scores that `steps` gives."""
        return self.among([slice(None)] * len(self.outcomes), every_score=True)

    def among(self, members: Sequence[Any], every_score: bool = False) -> dict[str, Estimate]:
        """As `from_rows`, on these of each seed's test rows."""
        stored = [each.probabilities for each in self.outcomes if each.probabilities is not None]
        affordable = every_score and all(chances.size <= _MOST_RATINGS for chances in stored)
        ranked = len(stored) == len(members) and (affordable or self.recommendation.metric in NEEDS_PROBABILITIES)
        # The ends are averaged over the seeds, so these share the resamples.
        resamples = math.ceil(RESAMPLES / max(1, len(members)))
        pairs = zip(self.outcomes, members, strict=True)
        each = [outcomes.estimates(ranked, rows, resamples) for outcomes, rows in pairs if len(outcomes.rows[rows])]
        names = dict.fromkeys(name for found in each for name in found)
        return {name: _averaged([found[name] for found in each if name in found]) for name in names}

    def score(self, name: str) -> Estimate:
        """`mean_cost` or one of the scores, also one that `steps` lacks. `n` counts the seeds that have it."""
        values = self._test_scores([choice.policy for choice in self.recommendation.by_seed], name)
        values = values[np.isfinite(values)]
        found, sample = statistics.mean(values), self.results.sample(self.recommendation.dataset)
        if not len(values):
            return found
        if name in self.from_rows:
            rows = self.from_rows[name].scaled(1, found.value - self.from_rows[name].value)
            found = replace(rows, value=found.value, n=found.n, unit=f"seeds, each by its {rows.unit}")
        elif intervals.is_share(name):  # Wilson's variance is also an upper bound on that of an AUROC
            point = Estimate(found.value, found.value, found.value, found.n, "seeds, each by Wilson's interval")
            found = statistics.widened_for_a_share(point, sample.trials(name), 0.95)
        else:
            stretch = math.sqrt(found.n)
            found = replace(found.scaled(stretch, found.value * (1 - stretch)), unit="seeds, by their spread")
        return intervals.of_score(found.reaching(values.min(), values.max()), name, sample)

    def difference(self) -> Estimate:
        """In the metric, from each seed's reference, paired on its test rows."""
        advice = self.recommendation
        chosen, references = zip(*((choice.policy, choice.reference) for choice in advice.by_seed), strict=True)
        leads = Pairing(self.results, advice.dataset, advice.metric).leads(chosen, references)
        highest = self.results.sample(advice.dataset).highest(advice.metric)
        return leads.mean().scaled(sign(advice.metric)).clipped(-highest, highest)

    def _test_scores(self, chosen: Sequence[Candidate], name: str) -> np.ndarray:
        cells = self.results.with_references().cells.set_index("cell_id")
        columns = (name if name == "mean_cost" else score_column(name, each.classifier) for each in chosen)
        return np.array([cells.at[each.cell_ids[0], column] for each, column in zip(chosen, columns, strict=True)])


def expected(results: Results, recommendation: Recommendation) -> dict[str, Estimate]:
    """`mean_cost` and each score that applies, with its 95 % interval for new cases."""
    expectation = Expectation(results, recommendation)
    return {name: found for name in ("mean_cost", *SCORES) if (found := expectation.score(name)).n}


def by_kind(results: Results, recommendation: Recommendation) -> dict[str, Expectation]:
    """What to expect of the best policy of each kind in the verdict."""
    picks = recommendation.verdict.picks if recommendation.verdict else {}
    return {
        kind: Expectation(results, replace(recommendation, **vars(pick.overall), by_seed=pick.by_seed))
        for kind, pick in picks.items()
    }


def _averaged(by_seed: Sequence[Estimate]) -> Estimate:
    """Training has its luck too, so the interval also holds the worst and the best seed."""
    values = [each.value for each in by_seed]
    ends = [(each.low, each.high) for each in by_seed if each.has_interval] or [(math.nan, math.nan)]
    low, high = map(float, np.mean(ends, 0))
    size = round(float(np.mean([each.n for each in by_seed])))
    return Estimate(float(np.mean(values)), low, high, size, by_seed[0].unit).reaching(min(values), max(values))
