import shlex
import textwrap
from typing import Any

import typer

from afaray.cli.common import SOME_CELLS_FAILED, Folder
from afaray.cli.summary import print_cautions
from afaray.errors import say
from afaray.results.labels import REFERENCES, describe_data, describe_spend

_LINES_SHOWN = 12


def status(folder: Folder) -> None:
    """Show which cells are done, stale, failed and remaining, also during a run."""
    from afaray.results.cautions import about_damage, about_stale_cells
    from afaray.results.inputs import stale_cells
    from afaray.results.lease import in_use
    from afaray.results.reading import load

    results = load(folder)
    n_done, failures = len(results.cells), results.failures.to_dict("records")
    n_failed = sum(failure["method"] not in REFERENCES for failure in failures)
    n_cells = max(results.manifest.get("n_cells", 0), n_done + n_failed)
    n_stale = len(set().union(*stale_cells(results).values()))
    counts = f"{n_done - n_stale} done, " + f"{n_stale} stale, " * (n_stale > 0)
    counts += f"{n_failed} failed, {n_cells - n_done - n_failed} remaining"
    print(f"{n_cells} cells: {counts}" + (" (running)" if in_use(results.folder) else ""))
    if n_references := results.manifest.get("n_references"):
        print(f"{n_references} references: {len(results.references)} done")
    print_cautions(about_stale_cells(results) + about_damage(results))
    causes: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for failure in failures:
        causes.setdefault((failure["method"], failure["stage"], failure["error"]), []).append(failure)
    for (method, stage, error), cells in causes.items():
        first = cells[0]
        text = [f"\n{method} failed in {stage} ({len(cells)} cells): {error}"]
        text.append(f"  First: {describe_data(first)}, budget {describe_spend(first)}, seed {first['seed']}")
        for title in ("traceback", "output"):
            if lines := first[title].rstrip().splitlines()[-_LINES_SHOWN:]:
                text.append(f"  End of its {title}:\n" + textwrap.indent("\n".join(lines), "    "))
        text.append(f"  Rerun it here: afaray debug {shlex.quote(str(results.folder))} {first['cell_id']} --pdb")
        say("\n".join(text))
    if failures:
        raise typer.Exit(SOME_CELLS_FAILED)
