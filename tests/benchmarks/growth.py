"""How the time and memory of a cell grow with ten times the rows, or ten times the columns.

Each method trains on top of the judge, and then plays the test rows at a budget of 5. One column in four is useful.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from afaray.methods.contract import SharedClassifier
from afaray.methods.fitting import Fitted, fit_method, train_stage
from afaray.methods.registry import built_in_methods
from afaray.methods.state import pack
from afaray.problem import Budget
from afaray.shards import Shards
from tests.problems import table, training_data

METHODS = ("panel", "tree", "boosted", "lookahead", "sefa", "tafa", "brig")
SHAPES = (2000, 20), (20_000, 20), (2000, 200)
BUDGET = Budget(5.0)


def made_up(n_rows, n_columns):
    random = np.random.default_rng(0)
    labels, useful = random.integers(2, size=n_rows), np.arange(n_columns) % 4 == 0
    return table(random.normal(labels[:, None] * useful * 0.8 * 0.97 ** np.arange(n_columns)), labels)


def cost(name, shape, judge):
    """CPU-seconds, the rise in megabytes of this new process's peak, and the judge's state."""
    dataset, before, started = made_up(*shape), psutil.Process().memory_info().rss, time.process_time()
    data = training_data(dataset)
    with threadpool_limits(1):
        if judge is None:
            judge = pack(train_stage(SharedClassifier(), data, Budget(), {}, Shards())[0])
        else:
            method = built_in_methods()[name]()
            known = Fitted(method, data.problem, data.seed, {SharedClassifier.name: judge}, None)
            fit_method(method, data, BUDGET, known=known).play(dataset.split(0).test, BUDGET)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - started, (peak - before) / 1e6, judge


def measure():
    context, judges, lines = get_context("forkserver"), {}, []
    # Or each measurement would pay for them.
    context.set_forkserver_preload([__name__, "lightgbm", "scipy.optimize", "sklearn.ensemble", "torch._dynamo"])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in ("the judge", *METHODS):
            found = []
            for shape in SHAPES:
                seconds, megabytes, judges[shape] = pool.submit(cost, name, shape, judges.get(shape)).result()
                found.append(f"{seconds:.1f} s, {megabytes:.0f} MB")
            lines.append((f"{name}: as it is; ten times the rows; the columns", "under 10 times", "; ".join(found)))
    return lines


GOALS = {"growth": measure}
