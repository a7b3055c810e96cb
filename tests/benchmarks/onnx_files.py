"""How long onnxruntime takes for one decision of an exported policy, and whether the file repeats the policy."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import afaray
from afaray.data.loaders.priced import THYROID
from tests.deploy.onnx_loop import Runner, compared

METHODS, CASES = ("fixed", "panel", "cascade", "tree", "boosted", "dime"), 200


class Timed(Runner):
    def __init__(self, file):
        super().__init__(file)
        self.seconds = []

    def ask(self, *inputs):
        started = time.perf_counter()
        answers = super().ask(*inputs)
        self.seconds.append(time.perf_counter() - started)
        return answers


def thyroid():
    priced = THYROID.load()
    table = pd.DataFrame(priced.table.values, columns=priced.header.columns)
    return table, priced.labels, {"costs": priced.options.costs, "discounts": priced.options.discounts, "alpha": 0.0005}


def digits():
    return *load_digits(return_X_y=True, as_frame=True), {"budget": 8}


def line(method, name, table, labels, terms):
    train, test, labels, _ = train_test_split(table, labels, test_size=CASES, random_state=0)
    policy = afaray.AcquisitionClassifier(method, **terms).fit(train, labels).policy_
    with tempfile.TemporaryDirectory() as folder:
        policy.save(file := Path(folder) / "policy.onnx")
        runner, megabytes = Timed(file), file.stat().st_size / 1e6
    same = compared(policy, runner, test).same.sum()
    median, slow = 1000 * np.quantile(runner.seconds, [0.5, 0.95])
    measured = f"{median:.2f} (95th percentile {slow:.2f}; {megabytes:.2f} MB; {same} of {CASES} cases repeated)"
    return f"{method} on {name}: milliseconds a decision", "1", measured


def measure():
    lines = []
    for load in (thyroid, digits):
        try:
            data = load()
        except afaray.InputError as error:
            lines.append((load.__name__, "skipped", str(error)))
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            lines += [line(method, load.__name__, *data) for method in METHODS]
    return lines


GOALS = {"onnx": measure}
