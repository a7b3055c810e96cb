"""What the search learns from: a shortlist of columns, and labels that a random forest has smoothed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from afaray.methods.memo import Memo, fingerprint
from afaray.methods.state import State
from afaray.methods.tree.till import Till
from afaray.models.predictors.boosting import targets
from afaray.problem import Problem, Rows

# The forest's share in a row's target. The rest is the row's own label.
TRUST = 0.6
_MOST_ROWS, _MOST_COLUMNS = 12_000, 40
_TREES, _ROWS_PER_TREE = 64, 2500
_SHARPNESS = np.linspace(0, 3, 13)


@dataclass(frozen=True, eq=False)
class Lessons:
    columns: np.ndarray
    """The shortlist, as places among the problem's columns."""
    values: np.ndarray
    """[rows, shortlist] float32"""
    targets: np.ndarray
    """[rows, classes]: how many cases of each class a row stands for. Of a number [rows, 3]: 1, it and its square."""
    sizes: np.ndarray
    """[rows]: how many cases in all."""
    payable: np.ndarray
    """[rows, actions] bool: whether ordering the action costs this row anything."""

    def of(self, column: int, rows: np.ndarray) -> np.ndarray:
        """The values in one of `columns`."""
        return self.values[rows, self.columns.searchsorted(column)]


def lessons_from(problem: Problem, rows: Rows, till: Till, seed: int, memo: Memo) -> Lessons:
    strata = problem.task.strata(rows.labels, 1).numpy()
    kept, weights = _thinned(strata)
    rows, sizes = rows.take(torch.from_numpy(kept)), weights[strata[kept]]
    (values, payable), labels = _obtainable(problem, rows), targets(problem.task, rows.labels)
    prices = till.quotes(till.first, till.owners)
    varies = np.fmax.reduce(values, 0) > np.fmin.reduce(values, 0)
    columns = np.flatnonzero(np.isfinite(prices) & varies)
    counts = _counts(problem, rows)

    def recalled(learn: Callable[[Problem, np.ndarray, np.ndarray, int], State]) -> State:
        """Every budget that can pay for the same columns grows the same forests."""
        key = learn, seed, fingerprint(torch.from_numpy(values[:, columns]), rows.labels)
        return memo.recall(key, lambda: learn(problem, values[:, columns], labels, seed))

    if len(columns) > _MOST_COLUMNS:
        columns = columns[_shortlist(recalled(_merits)["merits"], prices[columns])]
    # A number is not smoothed: the forest's own errors would count in each leaf's deviation.
    if len(columns) and problem.target is None:
        votes, found = np.zeros_like(counts), recalled(_out_of_bag)
        votes[:, found["classes"]] = found["votes"]
        counts += TRUST * (_calibrated(votes, counts) - counts)
        counts[:, : len(weights)] *= weights
        return Lessons(columns, values[:, columns], counts, counts.sum(1), payable)
    return Lessons(columns, values[:, columns], counts * sizes[:, None], sizes, payable)


def held_out(problem: Problem, rows: Rows, columns: np.ndarray) -> Lessons:
    """With their own labels, to try a tree on."""
    values, payable = _obtainable(problem, rows)
    return Lessons(columns, values[:, columns], _counts(problem, rows), np.ones(len(rows)), payable)


def _counts(problem: Problem, rows: Rows) -> np.ndarray:
    encoded = problem.task.encoded(rows.labels).double().numpy()
    return encoded if problem.target is None else encoded ** np.arange(3)


def _obtainable(problem: Problem, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The values that ordering everything would show, and the actions that would be paid for."""
    available = rows.available
    for _ in problem.rules.requires:
        available = available & (problem.rules.unlocked(available) | rows.given)
    return problem.unmasker.reveal(rows.values, available).numpy(), (available & ~rows.given).numpy()


def _thinned(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, of which a rare class loses none, and how many cases a kept row of each class stands for."""
    counts, caps = np.bincount(labels), np.arange(1, _MOST_ROWS + 1)
    cap = caps[np.minimum(counts, caps[:, None]).sum(1) <= max(_MOST_ROWS, len(counts))][-1]
    kept = np.concatenate([np.flatnonzero(labels == label)[:cap] for label in range(len(counts))])
    return np.sort(kept), np.maximum(counts / cap, 1)


def _merits(problem: Problem, values: np.ndarray, labels: np.ndarray, seed: int) -> State:
    return {"merits": _forest(problem, values, labels, seed, n_estimators=_TREES // 2).feature_importances_}


def _out_of_bag(problem: Problem, values: np.ndarray, labels: np.ndarray, seed: int) -> State:
    forest = _forest(problem, values, labels, seed, n_estimators=_TREES, max_features=0.3, oob_score=True)
    return {"classes": forest.classes_, "votes": forest.oob_decision_function_}


def _forest(problem: Problem, values: np.ndarray, labels: np.ndarray, seed: int, **settings: Any) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor  # slow to import

    drawn = min(len(labels), _ROWS_PER_TREE)
    kind = RandomForestClassifier if problem.target is None else RandomForestRegressor
    forest = kind(min_samples_leaf=2, max_samples=drawn, random_state=seed, **settings)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # in a tiny table, of rows in every tree
        return forest.fit(values, labels)


def _shortlist(merits: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """In turn the columns that tell most, and those that tell most for their price."""
    for_price = merits / np.maximum(prices, prices[prices > 0].min(initial=1) / 2)
    in_turn = np.stack([np.argsort(-each, kind="stable") for each in (merits, for_price)], 1).ravel()
    return np.sort(list(dict.fromkeys(in_turn.tolist()))[:_MOST_COLUMNS])


def _calibrated(votes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The power of the out-of-bag `votes` that fits `truth` best, with each class as common as it is there."""
    shares = truth.mean(0).clip(1e-12)
    best, best_fit = truth, -np.inf
    for power in _SHARPNESS:
        chances = (votes / shares + 1 / _TREES) ** power
        for _ in range(8):
            chances *= shares / chances.mean(0)
            chances /= chances.sum(1, keepdims=True)
        if (fit := np.log((chances * truth).sum(1)).sum()) > best_fit:
            best, best_fit = chances, fit
    return best
