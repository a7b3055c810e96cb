"""The judge `auto` against ordinary models that are fitted on the same filled rows. Needs the real data.

`python -m tests.benchmarks.predictors TABLE ...` prints some tables' lines as they come.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from afaray.methods.contract import SharedClassifier
from afaray.methods.fitting import TrainingData, train_stage
from afaray.models.predictors.blend import Blend
from afaray.problem import Budget
from afaray.problem.predictions import evidence
from afaray.shards import Shards
from afaray.sweep.plan.grid import make_plan

TABLES = (
    *("actg175", "ckd", "finance", "mice_protein", "bank_marketing", "usps", "coil20"),
    # The defaults were chosen with these in view.
    *("heart_disease", "thyroid", "physionet", "madelon", "isolet"),
)
SEED, PANEL, CANDIDATES = 1, 5, 12


def trained(entry):
    dataset = make_plan({"datasets": [entry], "methods": "random", "seeds": [SEED]}).datasets[0].dataset
    problem, split, started = dataset.problem, dataset.split(SEED), time.process_time()
    state, _ = train_stage(
        SharedClassifier(), TrainingData(problem, split.train, split.validation, SEED), Budget(), {}, Shards()
    )
    return problem, split, Blend(problem, state), time.process_time() - started


def judged(judge, problem, rows, actions):
    bought = torch.zeros(len(rows), problem.n_actions, dtype=torch.bool).index_fill(1, torch.tensor(actions), True)
    return judge.probabilities(evidence(problem, rows.values, bought)).double().numpy()


class References:
    """LightGBM at its defaults, stopped early on the validation rows, and a logistic regression."""

    def __init__(self, problem, split):
        self._problem, self._split = problem, split

    def columns(self, actions):
        return np.flatnonzero(np.isin(self._problem.unmasker.action_of_column, [*actions, self._problem.n_actions]))

    def trees(self, actions, **settings):
        import lightgbm  # after torch, whose OpenMP it uses

        train, validation = (self._examples(rows, actions) for rows in (self._split.train, self._split.validation))
        model = lightgbm.LGBMClassifier(**{"n_estimators": 1000, "n_jobs": 1, "verbose": -1} | settings)
        return model.fit(*train, eval_set=[validation], callbacks=[lightgbm.early_stopping(15, verbose=False)])

    def linear(self, actions):
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
        return model.fit(*self._examples(self._split.train, actions))

    def loss(self, model, actions, rows):
        values, labels = self._examples(rows, actions)
        return log_loss(labels, model.predict_proba(values), labels=range(self._problem.n_classes))

    def panel(self, gains):
        """Forward selection by small trees, among the actions of most gain."""
        owners = self._problem.unmasker.action_of_column.numpy()
        candidates, chosen = (
            np.argsort(-np.bincount(owners, gains)[: self._problem.n_actions])[:CANDIDATES].tolist(),
            [],
        )

        def loss_with(action):
            model = self.trees([*chosen, action], n_estimators=12, learning_rate=0.25, num_leaves=12, max_delta_step=4)
            return self.loss(model, [*chosen, action], self._split.validation)

        for _ in range(PANEL):
            chosen.append(min((action for action in candidates if action not in chosen), key=loss_with))
        return chosen

    def _examples(self, rows, actions):
        return rows.values.numpy()[:, self.columns(actions)], rows.labels.numpy()


def lines_of(name):
    problem, split, judge, seconds = trained(name)
    references, test, everything = References(problem, split), split.test, list(range(problem.n_actions))

    def own_loss(actions):
        return log_loss(test.labels, judged(judge, problem, test, actions), labels=range(problem.n_classes))

    def compared(actions, model):
        ours, theirs = own_loss(actions), references.loss(model, actions, test)
        return f"{ours / theirs:.2f} ({ours:.4f} against {theirs:.4f})"

    # With hundreds of columns and many classes, the defaults take minutes and do no better.
    trees = references.trees(everything, colsample_bytree=0.1 if problem.n_actions * problem.n_classes > 2000 else 1.0)
    gains = trees.booster_.feature_importance("gain")
    panel = references.panel(gains)
    models = references.trees(panel), references.linear(panel)
    best = min(models, key=lambda model: references.loss(model, panel, split.validation))
    order = [*panel, *(action for action in np.random.default_rng(SEED).permutation(everything) if action not in panel)]
    sizes = sorted({*range(1, PANEL), *np.geomspace(PANEL, len(order), 8).round().astype(int)})
    curve = np.array([own_loss(order[:size]) for size in sizes])
    return [
        (f"{name}: log loss with everything, over LightGBM's", "1.03", compared(everything, trees)),
        (f"{name}: on a panel of {PANEL}, over its own model's", "1.05", compared(panel, best)),
        (
            f"{name}: largest rise in log loss as more is bought",
            "about 0",
            f"{max(curve - np.minimum.accumulate(curve)):.4f}",
        ),
        (f"{name}: CPU-seconds of training", "", f"{seconds:.1f} ({', '.join(judge.state['weights'])})"),
    ]


def log_normal():
    random = np.random.default_rng(SEED)
    frame = pd.DataFrame(random.normal(size=(2000, 6)), columns=list("abcdef"))
    frame["lab"] = np.exp(4 * random.normal(size=2000))
    problem, split, judge, _ = trained({"data": frame.assign(ill=frame.lab > 1), "target": "ill", "label": "lab"})
    hits = judged(judge, problem, split.test, list(range(problem.n_actions))).argmax(1) == split.test.labels.numpy()
    return [("accuracy where a log-normal value decides", "0.97", f"{hits.mean():.3f}")]


def measured(names):
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in names:
            yield from log_normal() if name == "log_normal" else lines_of(name)


GOALS = {"predictors": lambda: list(measured(["log_normal", *TABLES]))}

if __name__ == "__main__":
    for line in measured(sys.argv[1:]):
        print(*line, sep=" | ", flush=True)
