import shlex
import textwrap
from typing import Any

import typer

from afaray.cli.common import SOME_CELLS_FAILED, Folder
from afaray.results.labels import describe_data, describe_spend

_LINES_SHOWN = 12


def status(folder: Folder) -> None:
    """Show which cells are done, failed and remaining, also during a run."""
    from afaray.results.lease import in_use
    from afaray.results.reading import load

    results = load(folder)
    n_done, failures = len(results.cells), results.failures.to_dict("records")
    n_cells = max(results.manifest.get("n_cells", 0), n_done + len(failures))
    counts = f"{n_done} done, {len(failures)} failed, {n_cells - n_done - len(failures)} remaining"
    print(f"{n_cells} cells: {counts}" + (" (running)" if in_use(results.folder) else ""))
    causes: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for failure in failures:
        causes.setdefault((failure["method"], failure["stage"], failure["error"]), []).append(failure)
    for (method, stage, error), cells in causes.items():
        first = cells[0]
        print(f"\n{method} failed in {stage} ({len(cells)} cells): {error}")
        print(f"  First: {describe_data(first)}, budget {describe_spend(first)}, seed {first['seed']}")
        for title in ("traceback", "output"):
            if lines := first[title].rstrip().splitlines()[-_LINES_SHOWN:]:
                print(f"  End of its {title}:\n" + textwrap.indent("\n".join(lines), "    "))
        print(f"  Rerun it here: afaray debug {shlex.quote(str(results.folder))} {first['cell_id']} --pdb")
    if failures:
        raise typer.Exit(SOME_CELLS_FAILED)
