"""How each test row of a cell ended, read from `steps`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from afaray.results.calibration import Calibration, calibration
from afaray.results.intervals import Sample
from afaray.results.new_cases import for_new_cases
from afaray.results.policies import CLASSIFIERS
from afaray.results.resampling import RESAMPLES
from afaray.results.statistics import Estimate


@dataclass(frozen=True, eq=False)
class Outcomes:
    facts: Mapping[str, Any]
    """The data set's row of `datasets`."""
    rows: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    costs: np.ndarray
    probabilities: np.ndarray | None

    @property
    def positive(self) -> int | None:
        return _positive(self.facts)

    @property
    def refers(self) -> bool:
        return "stop_when" in rules_of(self.facts)

    def n_positive(self, among: Any = slice(None)) -> int | None:
        return None if self.positive is None else int((self.labels[among] == self.positive).sum())

    def estimates(self, ranked: bool, among: Any = slice(None), resamples: int = RESAMPLES) -> dict[str, Estimate]:
        """`ranked` adds the slow scores that need probabilities, if there are any."""
        return for_new_cases(
            self.labels[among],
            self.predictions[among],
            len(self.facts["classes"]),
            probabilities=self.probabilities[among] if ranked and self.probabilities is not None else None,
            costs=self.costs[among],
            units=self.units(among),
            positive=self.positive,
            error_costs=_error_costs(self.facts),
            refers=self.refers,
            resamples=resamples,
        )

    def calibration(self) -> Calibration | None:
        if self.probabilities is None:
            return None
        return calibration(self.labels, self.probabilities, self.facts["classes"], self.positive, self.units())

    def sample(self) -> Sample:
        return Sample.of(self.labels, len(self.facts["classes"]), self.units(), *_task(self.facts))

    def units(self, among: Any = slice(None)) -> np.ndarray | None:
        return None if self.facts["units"] is None else self.facts["units"][self.rows[among]]

    def subgroups(self) -> dict[str, tuple[list[str], np.ndarray]]:
        """For each column its levels, and each row's position among them."""
        found = {}
        for group in () if self.facts["subgroups"] is None else self.facts["subgroups"]:
            levels = [*group["levels"], "empty"]
            found[group["column"]] = levels, np.nan_to_num(group["codes"][self.rows], nan=-1).astype(int) % len(levels)
        return found


def rules_of(facts: Mapping[str, Any]) -> dict[str, Any]:
    """A data set's rules of the house, as a spec writes them."""
    return json.loads(facts["rules"]) if pd.notna(facts["rules"]) else {}


def outcome_columns(classifier: str) -> list[str]:
    prefix = CLASSIFIERS[classifier]
    return ["row", "true_class", prefix + "prediction", "total_cost", prefix + "probabilities"]


def read_outcomes(facts: Mapping[str, Any], steps: Iterable[pa.RecordBatch]) -> Outcomes | None:
    """From the `outcome_columns` of one cell's steps. None if the folder holds no steps."""
    pieces = [_last_steps(pa.Table.from_batches([batch])) for batch in steps]
    if not pieces:
        return None
    ends, probabilities = _last_steps(pa.concat_tables(pieces)), None
    if not (chances := ends.column(4)).null_count:
        probabilities = pc.list_flatten(chances).to_numpy().reshape(len(ends), -1)
    labels, predictions = (numbered(ends.column(place), facts["classes"]) for place in (1, 2))
    return Outcomes(facts, ends["row"].to_numpy(), labels, predictions, ends["total_cost"].to_numpy(), probabilities)


def balanced_sample(facts: Mapping[str, Any], n_rows: int) -> Sample:
    """Stands in for test rows whose classes are not on record."""
    n_classes = len(facts["classes"])
    return Sample(n_rows, np.full(n_classes, n_rows / n_classes), *_task(facts))


def numbered(names: pa.ChunkedArray, among: Sequence[str]) -> np.ndarray:
    """The place of each name, and -1 for null or any other name, such as that of a referral."""
    return pc.index_in(names, pa.array(among, pa.string())).fill_null(-1).to_numpy().astype(np.int64)


def _last_steps(steps: pa.Table) -> pa.Table:
    return steps.filter(np.diff(steps["row"].to_numpy(), append=-1) != 0)


def _task(facts: Mapping[str, Any]) -> tuple[int | None, np.ndarray | None, float]:
    return _positive(facts), _error_costs(facts), float(facts["prices"].sum())


def _positive(facts: Mapping[str, Any]) -> int | None:
    return list(facts["classes"]).index(facts["positive"]) if pd.notna(facts["positive"]) else None


def _error_costs(facts: Mapping[str, Any]) -> np.ndarray | None:
    return None if facts["error_costs"] is None else np.stack(facts["error_costs"])
