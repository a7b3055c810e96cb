"""The cells of sweeps/laptop.yaml as frames in per cent: a row for each data set and seed, a column for each method."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from afaray.results.policies import with_policies
from afaray.results.reading import Results

CONTEXT_FILE = "context.csv"
SMALL, MIDDLE, LARGE = range(3)
CUBES, CUBE_NM = ("cube", "cube_nuc"), ("cube_nm", "cube_nm_noiseless")
REAL, WIDE = ("digits", "physionet"), ("isolet", "madelon", "mice_protein")

# For each data set a cost, or a share of the whole price.
Budgets = Mapping[str, float | str]
_BUDGETS: dict[str, Sequence[float]] = {
    **dict.fromkeys(("cube", "digits"), (3, 5, 10)),
    **dict.fromkeys(("cube_nuc", "physionet"), (2, 4, 7)),
    **dict.fromkeys(CUBE_NM, (3, 7, 14)),
}


def budgets(datasets: Collection[str], size: int = MIDDLE) -> Budgets:
    """Every method runs at the middle budget, and the missingness study at the large one."""
    return {dataset: _BUDGETS[dataset][size] for dataset in datasets}


def average(frame: pd.DataFrame) -> pd.Series:
    """Over the columns. A seed that lacks one has no average."""
    return frame.mean(axis=1, skipna=False)


def best_of(frame: pd.DataFrame, merit: pd.DataFrame) -> pd.Series:
    """For each data set, the column of `frame` that has the highest mean `merit`, which validation rows should give."""
    complete = merit.notna().all(axis=1)
    means = merit.where(complete).groupby("dataset").transform("mean")
    return pd.Series(frame.to_numpy()[np.arange(len(frame)), means.to_numpy().argmax(1)], frame.index).where(complete)


def context_shares(results: Results) -> pd.DataFrame:
    """For each cell on CUBE-NM, the share of test rows that buy the context first, and that buy it at all."""
    if (stored := results.folder / CONTEXT_FILE).is_file():
        with stored.open("rb") as file:
            return pd.read_csv(file, index_col="cell_id", dtype={"cell_id": str})
    n_rows = results.cells[results.cells["dataset"].isin(CUBE_NM)].set_index("cell_id")["n_test"]
    steps = results.steps(["cell_id", "step", "action"], cell_id=list(n_rows.index))
    bought = pd.DataFrame({"context_first": steps["step"] == 1, "context_ever": True})
    bought = bought.mul(steps["action"] == "context", axis=0).groupby(steps["cell_id"]).sum()
    return bought.div(n_rows, axis=0).astype(float)


class Scores:
    """A cell that the sweep lacks is NaN. `column` is one of `cells`, of `context_shares`, or `headline`."""

    def __init__(self, results: Results) -> None:
        facts = results.datasets.set_index("dataset")
        cells = with_policies(results.cells, results.datasets).join(context_shares(results), on="cell_id")
        metrics = cells["dataset"].map(facts["metric"])
        self._cells = cells.assign(headline=[cells.at[row, metric] for row, metric in metrics.items()])
        self._whole_prices = facts["prices"].map(np.sum)
        self._seeds = sorted(cells["seed"].unique())

    def hard(
        self,
        spend: Budgets,
        methods: Sequence[str],
        column: str = "headline",
        *,
        rate: float = 0,
        mechanism: str = "mcar",
        unit: str = "action",
        at: str = "train",
    ) -> pd.DataFrame:
        cells = self._cells[self._cells["hard"] & (self._cells["missing_rate"] == rate)]
        if rate:
            cells = cells[(cells[["mechanism", "missing_unit", "missing_at"]] == [mechanism, unit, at]).all(axis=1)]
        costs = cells["dataset"].map({dataset: self._cost(dataset, budget) for dataset, budget in spend.items()})
        cells = cells[np.isclose(cells["budget"], costs.astype(float))]
        return 100 * self._frame(cells.set_index(["dataset", "seed", "method"])[column], spend, methods)

    def change(
        self, spend: Budgets, methods: Sequence[str], rate: float, mechanism: str = "mcar", unit: str = "action"
    ) -> pd.DataFrame:
        """From the same method and seed trained on complete rows, in per cent of that score."""
        hurt = self.hard(spend, methods, rate=rate, mechanism=mechanism, unit=unit)
        return 100 * (hurt / self.hard(spend, methods) - 1)

    def unconstrained(self, datasets: Collection[str], methods: Sequence[str], column: str) -> pd.DataFrame:
        """At alpha 0, where a method stops only when buying on would not help."""
        cells = self._cells.query("alpha == 0 and missing_rate == 0")
        return 100 * self._frame(cells.set_index(["dataset", "seed", "method"])[column], datasets, methods)

    def fall_over_alphas(self, datasets: Collection[str], methods: Sequence[str], column: str) -> pd.DataFrame:
        """At each method's lowest alpha less at its highest, in the column's own units."""
        cells = self._cells.query("alpha > 0 and missing_rate == 0").set_index(["dataset", "seed", "method"])
        alphas = cells.groupby(["dataset", "method"])["alpha"]
        lowest, highest = (cells.loc[cells["alpha"] == alphas.transform(end), column] for end in ("min", "max"))
        return self._frame(lowest, datasets, methods) - self._frame(highest, datasets, methods)

    def _cost(self, dataset: str, budget: float | str) -> float:
        return float(budget[:-1]) / 100 * self._whole_prices.get(dataset, np.nan) if isinstance(budget, str) else budget

    def _frame(self, values: pd.Series, datasets: Collection[str], methods: Sequence[str]) -> pd.DataFrame:
        rows = pd.MultiIndex.from_product([list(datasets), self._seeds], names=["dataset", "seed"])
        return values.unstack("method").reindex(index=rows, columns=methods).astype(float)
