"""How fast the searching methods decide, beside the bare time of the network passes that a plain version needs."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import afaray
from afaray.methods.aaco import Aaco
from afaray.methods.eddi import Eddi
from afaray.methods.fitting import fit_method
from afaray.models.classifier import WIDTH
from afaray.problem import Budget
from afaray.shards import Shards
from afaray.sweep.engine.session import ray_session
from tests.benchmarks.floors import seconds_per_pass
from tests.problems import built_in, table, training_data

AACO, TEN = Aaco(neighbours=5, subsets=100), Budget(10)
_INPUTS_PER_PASS, _ROUNDS = 2048, 250


def pace(what, goal, fitted, rows, budget, inputs_per_decision):
    """A decision is a purchase. Building the policy counts."""
    started = time.process_time()
    rate = int(fitted.play(rows, budget).lengths.sum()) / (time.process_time() - started)
    widths = fitted.context(budget).classifier.encoder.n_inputs, WIDTH, WIDTH, fitted.problem.n_classes
    floor = _INPUTS_PER_PASS / (inputs_per_decision * seconds_per_pass(widths, _INPUTS_PER_PASS))
    floor *= budget.limit / (budget.limit - 1)  # all rows share their first decision
    return f"{what}: decisions per CPU-second", f"{goal:,}", f"{rate:,.0f} (floor {floor:,.0f})"


def long_table(n_training_rows=50_000, n_columns=50):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=n_training_rows * 5 // 3)
    return table(random.normal(labels[:, None] * np.linspace(0, 0.6, n_columns)), labels)


def on_physionet():
    try:
        dataset = built_in("physionet")
    except afaray.InputError as error:
        return "aaco on PhysioNet", "skipped", str(error)
    fitted = fit_method(AACO, training_data(dataset), TEN)
    return pace("aaco on PhysioNet", 2500, fitted, dataset.split(0).test.first(1024), TEN, 5 * 100)


def on_cube_nm():
    dataset, budget = built_in("cube_nm"), Budget(7)
    fitted = fit_method(Eddi(samples=128), training_data(dataset), budget)
    # Over seven steps a row has 48 legal actions on average.
    return pace("eddi on CUBE-NM", 180, fitted, dataset.split(0).test, budget, 128 * 48)


def bare_passes(shards):
    """Rounds a second by the clock, of all shards together."""

    def work(rounds):
        return [seconds_per_pass((100, WIDTH, WIDTH, 2), _INPUTS_PER_PASS) for _ in range(rounds)]

    team = shards.team([lambda: work] * shards.count)
    team([(1,)] * shards.count)
    started = time.perf_counter()
    team([(_ROUNDS,)] * shards.count)
    return shards.count * _ROUNDS / (time.perf_counter() - started)


def sharded(fitted, rows):
    def played(shards):
        started = time.perf_counter()
        return fitted.play(rows, TEN, shards).actions, time.perf_counter() - started

    with ray_session(2):
        two = Shards(2)
        fitted.play(rows.first(512), Budget(2), two)  # a sweep starts its actors once, and keeps them
        (alone, one_takes), (shared, two_take) = played(Shards()), played(two)
        # Two virtual cores may be the threads of one.
        ceiling = bare_passes(two) / bare_passes(Shards())
    if not alone.equal(shared):
        raise SystemExit("Two shards bought other features than one.")
    measured = f"{one_takes / two_take:.2f} (bare passes: {ceiling:.2f})"
    return "the same: speed of two shards over one, by the clock", "1.7", measured


def decisions():
    dataset = long_table()
    with threadpool_limits(1):
        fitted, rows = fit_method(AACO, training_data(dataset), TEN), dataset.split(0).test
        return [
            on_physionet(),
            on_cube_nm(),
            pace("aaco on 50,000 by 50", 1500, fitted, rows.first(1024), TEN, 5 * 100),
            sharded(fitted, rows.first(2048)),
        ]


GOALS = {"decisions": decisions}
