"""`tree` on thyroid, trained on the publisher's training file and scored on its test file."""

import time
import warnings

import numpy as np
import pandas as pd

import afaray
from afaray.data.loaders.priced import THYROID

TRAINING_ROWS, NORMAL, MISS = 3772, "3", 10
SEEDS = range(5)


def measure():
    priced = THYROID.load()
    table = pd.DataFrame(priced.table.values, columns=priced.header.columns)
    labels = np.where(np.array(priced.header.classes)[priced.labels] == NORMAL, "normal", "sick")
    terms = {"costs": priced.options.costs, "discounts": priced.options.discounts, "known": ["age", "sex"]}
    terms |= {"positive": "sick", "error_costs": {"false_negative": MISS, "false_positive": 1}}
    later, truth, figures = table[TRAINING_ROWS:], labels[TRAINING_ROWS:], []
    for seed in SEEDS:
        model, started = afaray.AcquisitionClassifier("tree", "all", random_state=seed, **terms), time.process_time()
        with warnings.catch_warnings(action="ignore"):
            model.fit(table[:TRAINING_ROWS], labels[:TRAINING_ROWS])
            seconds = time.process_time() - started
            errors = (model.predict(later) != truth) * np.where(truth == "sick", MISS, 1)
            figures.append((errors.mean(), model.predict_cost(later).mean(), seconds))
    goals = {"error cost by its own leaves": "0.02", "mean spend": "25", "CPU-seconds of training": ""}
    return [
        (what, goal, f"{each.mean():.4g} ({each.min():.4g} to {each.max():.4g})")
        for (what, goal), each in zip(goals.items(), np.transpose(figures), strict=True)
    ]


GOALS = {"flow_chart": measure}
