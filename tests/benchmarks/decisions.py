"""How fast the searching methods decide, beside the bare time of the network passes that a plain version needs."""

import time

import numpy as np
import torch

import afaray
from afaray.methods.aaco import Aaco
from afaray.methods.eddi import Eddi
from afaray.methods.fitting import fit_method
from afaray.problem import Budget
from tests.problems import built_in, material, table

_INPUTS_PER_PASS, _PASSES = 2048, 50


@torch.no_grad()
def seconds_per_input(classifier):
    inputs = torch.randn(_INPUTS_PER_PASS, classifier.encoder.n_inputs)
    classifier.network(inputs)
    started = time.process_time()
    for _ in range(_PASSES):
        classifier.network(inputs)
    return (time.process_time() - started) / (_PASSES * _INPUTS_PER_PASS)


def pace(what, goal, method, dataset, budget, inputs_per_decision, n_rows=512):
    fitted, rows = fit_method(method, material(dataset), budget), dataset.split(0).test
    play = fitted.player(budget)
    started = time.process_time()
    played = play(rows.take(torch.arange(min(n_rows, len(rows)))))
    rate = int(played.lengths.sum()) / (time.process_time() - started)
    floor = 1 / (inputs_per_decision * seconds_per_input(fitted.context(budget).classifier))
    return f"{what}: decisions per CPU-second", f"{goal:,}", f"{rate:,.0f} (bare passes: {floor:,.0f})"


def long_table(n_training_rows=50_000, n_columns=50):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=n_training_rows * 5 // 3)
    return table(random.normal(labels[:, None] * np.linspace(0, 0.6, n_columns)), labels)


def decisions():
    aaco, cube_nm = Aaco(neighbours=5, subsets=100), built_in("cube_nm")
    rows = [
        pace("aaco on 50,000 by 50", 1500, aaco, long_table(), Budget(10), 5 * 100),
        pace("eddi on CUBE-NM", 180, Eddi(samples=128), cube_nm, Budget(7), 128 * cube_nm.problem.n_actions, 100),
    ]
    try:
        return [pace("aaco on PhysioNet", 2500, aaco, built_in("physionet"), Budget(10), 5 * 100), *rows]
    except afaray.InputError as error:
        return [("aaco on PhysioNet", "skipped", str(error)), *rows]


GOALS = {"decisions": decisions}
