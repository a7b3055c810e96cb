"""A sweep over ten hard budgets, over the same sweep at its largest alone, in CPU-seconds of one process.

"Evaluation" is drawing the split, playing, predicting, scoring and writing Parquet. "With training" adds the judge and
the method's stages to both sides. Neither has the start of Python and Ray, which would bring the ratios nearer to 1.
"""

import pickle
import tempfile
import time
from pathlib import Path

import scipy.stats  # noqa: F401  (or the first cell would pay for the import)
from threadpoolctl import threadpool_limits

from afaray.methods.memo import Memo
from afaray.shards import Shards
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.plan.leaders import leaders_of
from afaray.sweep.plan.resume import assess, prepare
from afaray.sweep.stages.worker import Worker

# aaco plans for the money left, so it has nothing to share. It shows what playing every budget anew costs.
METHODS = {"dime": "1.3", "permutation": "1.3", "eddi": "1.3", "aaco": "-"}
# Within each horizon: beyond it, dime trains anew for each budget. cube_nuc is small, and its prices are unequal.
CASES = {
    "physionet": list(range(2, 21, 2)),
    "cube_nuc": list(range(2, 21, 2)),
}


def evaluation_seconds(plan, blobs):
    """As the engine orders the cells, and with a memo that travels as it does there."""
    worker = Worker({data.key: data.dataset for data in plan.datasets}.__getitem__)
    leaders, memos = leaders_of(plan.cells), {}
    with tempfile.TemporaryDirectory() as name:
        store = prepare(plan, Path(name), assess(plan, Path(name)), plan.cells, lambda: None)
        started = time.process_time()
        for cell in sorted(plan.cells, key=lambda cell: cell.id in leaders):
            leads = cell in leaders.values()
            memo = pickle.loads(memos[leaders[cell.id]]) if cell.id in leaders else Memo() if leads else None
            store.add(worker.evaluate(cell, blobs, Shards(), memo))
            if leads:
                memos[cell] = pickle.dumps(memo.closed())
        store.flush()
        return time.process_time() - started


def compare(dataset, method, budgets, blobs, training_seconds):
    """`blobs` and `training_seconds` are by stage, and grow."""
    spec = {"datasets": [dataset], "methods": [method], "seeds": 1}
    plans = make_plan(spec | {"budgets": budgets}), make_plan(spec | {"budgets": budgets[-1:]})
    worker = Worker(lambda _: plans[0].datasets[0].dataset)
    for stage in plans[0].stages().values():
        if stage.id not in blobs:
            started = time.process_time()
            blobs[stage.id] = worker.train(stage, blobs, Shards())
            training_seconds[stage.id] = time.process_time() - started
    evaluation = [evaluation_seconds(plan, blobs) for plan in plans]
    training = [sum(training_seconds[stage_id] for stage_id in plan.stages()) for plan in plans]
    for part, (ten, one) in {
        "evaluation": evaluation,
        "with training": map(sum, zip(evaluation, training, strict=True)),
    }.items():
        yield f"{method} on {dataset}, {part}", METHODS[method], f"{ten / one:.2f} ({ten:.2f} against {one:.2f} CPU-s)"


def measure():
    blobs, training_seconds = {}, {}
    with threadpool_limits(1):
        return [
            line
            for dataset, budgets in CASES.items()
            for method in METHODS
            for line in compare(dataset, method, budgets, blobs, training_seconds)
        ]


GOALS = {"ten_budgets": measure}
