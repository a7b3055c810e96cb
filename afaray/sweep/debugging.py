"""Runs one cell in this process, where a debugger can reach it."""

from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from afaray.errors import InputError, unknown
from afaray.results.inventory import stage_path, stage_row
from afaray.results.manifest import RESOLVED_SPEC, read_manifest
from afaray.shards import Shards
from afaray.sweep.planning import make_plan
from afaray.sweep.worker import Worker


def debug_cell(folder: Path, cell_id: str) -> dict[str, Any]:
    """The cell's row of `cells`. Stored stages are reused, the others are trained, and nothing is written.

    Plug-ins and tables are read anew, so an edit takes effect at once. The start of an id is enough.
    """
    # The spec's folder where it was, or else where it would be if it moved together with the results.
    places = [folder / place for place in read_manifest(folder).get("spec_folders", [])]
    plan = make_plan(folder / RESOLVED_SPEC, next(filter(Path.is_dir, places), None))
    matches = [cell for cell in plan.cells if cell.id.startswith(cell_id)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} cells in {folder} have an id that starts with {cell_id!r}. Give more of it.")
    if not matches:
        raise InputError(f"{folder}: {unknown('cell', cell_id, [cell.id for cell in plan.cells])}")
    datasets = {data.key: data.dataset for data in plan.datasets}
    worker, blobs = Worker(datasets.__getitem__), dict[str, bytes]()
    with threadpool_limits(1):
        for stage in matches[0].stages():
            if stage_row(folder, stage.id):
                blobs[stage.id] = stage_path(folder, stage.id).read_bytes()
            else:
                blobs[stage.id] = worker.train(stage, blobs, Shards())
        return worker.evaluate(matches[0], blobs, Shards())["cells"].to_pylist()[0]
