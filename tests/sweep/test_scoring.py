import io

import pyarrow.parquet as pq
import pytest

from afaray.results.store import Store
from afaray.shards import Shards
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.stages import tables as scoring
from afaray.sweep.stages.worker import Worker


@pytest.mark.usefixtures("short_classifier_training")
def test_scoring_in_passes_gives_the_same_tables(monkeypatch, tmp_path):
    spec = {"datasets": "cube_nuc", "methods": "random", "budgets": 7, "seeds": 1, "keep_probabilities": True}
    plan = make_plan(spec)
    worker, cell, blobs = Worker(lambda _: plan.datasets[0].dataset), plan.cells[0], {}
    for stage in cell.stages():
        blobs[stage.id] = worker.train(stage, blobs, Shards())
    whole = worker.evaluate(cell, blobs, Shards())
    monkeypatch.setattr(scoring, "_STEPS_PER_PASS", 500)
    in_passes = worker.evaluate(cell, blobs, Shards())
    assert pq.ParquetFile(io.BytesIO(in_passes["steps"])).num_row_groups > 1
    Store(tmp_path).add_batch(in_passes)
    assert pq.read_table(tmp_path / "steps").to_pylist() == whole["steps"].to_pylist()
    for found, expected in zip(in_passes["curves"].to_pylist(), whole["curves"].to_pylist(), strict=True):
        assert found == pytest.approx(expected)
