"""Takes one cell's trained policy out of a results folder."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from afaray.data.dataset import Dataset
from afaray.data.reading.text import Spellings
from afaray.data.source import Table
from afaray.deploy.contents import Contents, Player, Reading, gather
from afaray.deploy.later_table import as_frame
from afaray.deploy.source_mark import SourceMark
from afaray.deploy.sweep_rows import remember
from afaray.errors import InputError, unknown
from afaray.metrics import SCORES
from afaray.problem import Rows
from afaray.problem.streams import isolated
from afaray.results.labels import present
from afaray.results.policies import score_column, with_policies
from afaray.results.reading import Results
from afaray.results.recommendation import Recommendation, recommend
from afaray.results.schema import COORDINATES
from afaray.sweep.restoring import restore
from afaray.sweep.views import masked_split

_ORIGIN = (*COORDINATES, "definition", "completion", "n_test")


@dataclass(frozen=True, eq=False)
class Export:
    contents: Contents
    test: Rows
    """As the source has them."""
    seeds: pd.DataFrame
    """The rows of `cells` that differ from the exported one in their seed alone, and that one."""
    units: pd.Series | None
    """The number of each source row's `split_by` unit, by its position."""

    def test_table(self) -> pd.DataFrame:
        """The test rows in the source's order, under their positions in it."""
        problem, rows = self.contents.problem, self.test.take(self.test.positions.argsort())
        if problem.needs_backbone:
            raise InputError("These test rows are photographs, which do not fit in a table. Leave out --test-rows.")
        labels = pd.Series(pd.Categorical.from_codes(rows.labels.numpy(), problem.classes))
        table = pd.concat([as_frame(problem, rows.values), labels.rename(self.contents.reading.target)], axis=1)
        table, split_by = table.set_index(rows.positions.numpy()), self.contents.reading.split_by
        if self.units is not None and split_by is not None and split_by not in Spellings(problem.columns):
            table[split_by] = self.units
        return table


def recommended(
    results: Results, dataset: str | None, method: str | None, budget: float | None, **rule: Any
) -> Recommendation:
    """The report's recommendation among the cells of `method` and `budget`. `rule` goes to `recommend`."""
    cells, labels = results.cells, list(results.cells["dataset"].unique())
    if dataset is None and len(labels) > 1:
        raise InputError(f"{results.folder} holds several data sets. Add --dataset with one of: {', '.join(labels)}.")
    # Budgets are compared to the six digits with which they are printed.
    cells = cells.assign(budget=cells["budget"].dropna().map("{:g}".format))
    for column, wanted in (("dataset", dataset), ("method", method), ("budget", budget and f"{budget:g}")):
        if wanted is not None and len(cells):
            if wanted not in set(cells[column]):
                raise InputError(f"{results.folder}: {unknown(column, wanted, cells[column].dropna().unique())}")
            cells = cells[cells[column] == wanted]
    among = None if method is None and budget is None else list(cells["cell_id"])
    return recommend(results, dataset, among=among, **rule)


def export_cell(results: Results, cell_id: str, classifier: str) -> Export:
    """`classifier` is `judge` or `own`."""
    restored = restore(results.folder, cell_id)
    row, dataset, view = restored.row, restored.dataset, restored.cell.view
    if not present(row[score_column("accuracy", classifier)]):
        raise InputError(f"{row['method']} has no classifier of its own. Leave out --classifier.")
    with isolated(view.seed, "split"):
        masked = masked_split(dataset, view).split
        test = dataset.split(view.seed).test if view.missingness.rate else masked.test
    player = Player(restored.fitted, restored.budget, restored.judge if classifier == "judge" else None)
    contents = replace(
        gather(player, masked.train, Reading.of(dataset, split_by=restored.entry.split_by)),
        source=SourceMark.of(dataset),
        sweep_rows=remember(test.values, test.positions, test.available & ~masked.test.available),
        origin={key: row[key] for key in _ORIGIN if present(row[key])},
        scores=_scores(row, classifier),
    )
    cells = with_policies(results.cells, results.datasets).set_index("cell_id")
    return Export(contents, test, cells[cells["policy"] == cells.at[row["cell_id"], "policy"]], _units(dataset))


def _units(dataset: Dataset) -> pd.Series | None:
    table = dataset.recipe.source
    return pd.Series(table.units, table.positions) if isinstance(table, Table) and table.units is not None else None


def _scores(row: dict[str, Any], classifier: str) -> dict[str, float]:
    columns = {
        part + name: part + column_of(name, classifier) for part in ("", "val_") for name in ("mean_cost", *SCORES)
    }
    return {name: row[column] for name, column in columns.items() if math.isfinite(row[column])}


def column_of(name: str, classifier: str) -> str:
    return name if name == "mean_cost" else score_column(name, classifier)
