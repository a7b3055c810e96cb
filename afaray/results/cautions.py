"""What a reader of the scores has to know, in the same words on the page and in the terminal."""

from collections.abc import Iterable

import pandas as pd

from afaray.results.files import describe_damage
from afaray.results.inputs import stale_cells
from afaray.results.inventory import damaged_stages, damaged_tables
from afaray.results.labels import describe_data, describe_spend
from afaray.results.policies import with_policies
from afaray.results.reading import Results

_MOST_POLICIES = 5


def about_data(results: Results, datasets: Iterable[str]) -> list[str]:
    stored = {label: results.facts_of(label)["cautions"] for label in datasets}
    return [f"{label}: {text}" for label, texts in stored.items() if texts is not None for text in texts]


def about_stale_cells(results: Results) -> list[str]:
    cautions = []
    for file, cell_ids in stale_cells(results).items():
        cells = results.cells[results.cells["cell_id"].isin(cell_ids)]
        methods, datasets = (", ".join(cells[column].unique()) for column in ("method", "dataset"))
        cautions.append(
            f"{file} has changed since the sweep ran, so {len(cells):,} {'cell is' if len(cells) == 1 else 'cells are'}"
            f" stale: those of {methods} on {datasets}. Run the sweep again to bring them up to date."
        )
    return cautions


def about_spending(results: Results, cell_ids: Iterable[str]) -> list[str]:
    """Missed target costs, and episodes that the horizon ended."""
    cells = results.cells[results.cells["cell_id"].isin(list(cell_ids))]
    cells = with_policies(cells, results.datasets)
    missed, capped = cells[cells["target_met"].eq(False)], cells[cells["n_capped"] > 0]
    spent = [
        f"{_policy(own)} spent {own['mean_cost'].mean():.3g} in {len(own)} of {(cells['policy'] == policy).sum()} seeds"
        for policy, own in missed.groupby("policy")
    ]
    ended = [
        f"{own['n_capped'].sum():,.0f} of {own['n_test'].sum():,} for {_policy(own)}"
        for _, own in cells[cells["policy"].isin(capped["policy"])].groupby("policy")
    ]
    cautions = []
    if spent:
        cautions.append(f"Some cells missed their target cost, so compare them by what they spent: {_first(spent)}.")
    if ended:
        cautions.append(
            f"The horizon ended {capped['n_capped'].sum():,.0f} test episodes before their policy stopped: "
            f"{_first(ended)}. Raise or remove `horizon` to let it choose."
        )
    return cautions


def about_damage(results: Results) -> list[str]:
    stage_ids = results.cells["stage_ids"].explode().dropna()
    files = damaged_tables(results.folder) + damaged_stages(results.folder, stage_ids)
    return [describe_damage(files)] if files else []


def _policy(cells: pd.DataFrame) -> str:
    cell = cells.iloc[0]
    return f"{cell['method']} at {describe_spend(cell)} on {describe_data(cell)}"


def _first(items: list[str]) -> str:
    more = len(items) - _MOST_POLICIES
    return "; ".join(items[:_MOST_POLICIES]) + f"; and {more:,} more" * (more > 0)
