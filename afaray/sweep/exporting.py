"""Takes one cell's trained policy out of a results folder."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from afaray.deploy.contents import Contents, Player, Reading, gather
from afaray.deploy.later_table import as_frame
from afaray.deploy.sweep_rows import remember
from afaray.errors import InputError, unknown
from afaray.metrics import SCORES
from afaray.problem import Rows
from afaray.problem.streams import isolated
from afaray.results.labels import present
from afaray.results.policies import CLASSIFIERS, score_column, sign, with_policies
from afaray.results.reading import Results
from afaray.results.recommendation import Recommendation, recommend
from afaray.results.schema import COORDINATES
from afaray.sweep.debugging import restore
from afaray.sweep.views import masked_split

_ORIGIN = (*COORDINATES, "definition", "completion", "n_test")
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Export:
    contents: Contents
    test: Rows
    """As the source has them."""

    def test_table(self) -> pd.DataFrame:
        """The test rows in the source's order, under their positions in it."""
        problem, rows = self.contents.problem, self.test.take(self.test.positions.argsort())
        if problem.needs_backbone:
            raise InputError("These test rows are photographs, which do not fit in a table. Leave out --test-rows.")
        labels = pd.Series(pd.Categorical.from_codes(rows.labels.numpy(), problem.classes))
        table = pd.concat([as_frame(problem, rows.values), labels.rename(self.contents.reading.target)], axis=1)
        return table.set_index(rows.positions.numpy())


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


def export_cell(results: Results, cell_id: str, classifier: str | None, metric: str | None) -> Export:
    """`classifier` is `judge` or `own`; by default the one with the better validation `metric` over all seeds."""
    restored = restore(results.folder, cell_id)
    row, dataset, view = restored.row, restored.dataset, restored.cell.view
    classifier = classifier or _better_classifier(results, row, metric or dataset.problem.metric)
    if not present(row[score_column("accuracy", classifier)]):
        raise InputError(f"{row['method']} has no classifier of its own. Leave out --classifier.")
    with isolated(view.seed, "split"):
        masked = masked_split(dataset, view).split
        test = dataset.split(view.seed).test if view.missingness.rate else masked.test
    player = Player(restored.fitted, restored.budget, restored.judge if classifier == "judge" else None)
    contents = replace(
        gather(player, masked.train, Reading.of(dataset)),
        sweep_rows=remember(test.values, test.positions, test.available & ~masked.test.available),
        origin={key: row[key] for key in _ORIGIN if present(row[key])},
        scores=_scores(row, classifier),
    )
    return Export(contents, test)


def _better_classifier(results: Results, row: dict[str, Any], metric: str) -> str:
    cells = with_policies(results.cells, results.datasets).set_index("cell_id")
    seeds = cells[cells["policy"] == cells.at[row["cell_id"], "policy"]]
    gain = seeds["val_" + score_column(metric, "own")] - seeds["val_" + score_column(metric, "judge")]
    return "own" if sign(metric) * gain.mean() > _ROUNDING else "judge"


def _scores(row: dict[str, Any], classifier: str) -> dict[str, float]:
    names = [(part, name) for part in ("", "val_") for name in ("mean_cost", *SCORES)]
    scores = {part + name: row[part + CLASSIFIERS[classifier] + name] for part, name in names}
    return {name: value for name, value in scores.items() if math.isfinite(value)}
