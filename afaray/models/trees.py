"""Scikit-learn's decision trees as plain arrays, which can be stored without a pickle and predict on their own."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

_LEAF = -1


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of many trees, one tree after another. `vars(trees)` is their state."""

    roots: np.ndarray
    """[trees]: each tree's first node."""
    inputs: np.ndarray
    """[nodes]: the input that a node tests, or -1 in a leaf."""
    thresholds: np.ndarray
    """[nodes] float32"""
    children: np.ndarray
    """[nodes, 2]: where values up to the threshold go, and where the others do. In a leaf, its row of `outputs`."""
    outputs: np.ndarray
    """[leaves, outputs] float32: a regression's value, or the shares of the classes."""

    @staticmethod
    def of(estimators: Iterable[Any]) -> "Trees":
        """From fitted `DecisionTreeClassifier`s or `DecisionTreeRegressor`s with one target."""
        roots, inputs, thresholds, children, outputs = [], [], [], [], []
        n_nodes = n_leaves = 0
        for tree in (estimator.tree_ for estimator in estimators):
            is_leaf = tree.children_left < 0
            branches = np.stack([tree.children_left, tree.children_right], 1) + n_nodes
            roots.append(n_nodes)
            inputs.append(np.where(is_leaf, _LEAF, tree.feature).astype(np.int32))
            thresholds.append(_rounded_down(tree.threshold))
            children.append(np.where(is_leaf[:, None], n_leaves + is_leaf.cumsum()[:, None] - 1, branches))
            outputs.append(tree.value[is_leaf, 0].astype(np.float32))
            n_nodes, n_leaves = n_nodes + len(is_leaf), n_leaves + is_leaf.sum()
        return Trees(
            np.array(roots),
            np.concatenate(inputs),
            np.concatenate(thresholds),
            np.concatenate(children, dtype=np.int32),
            np.concatenate(outputs),
        )

    def predict(self, values: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """[rows, outputs]: the mean output of `trees` for `values` [rows, inputs], float32 and without NaN."""
        roots, (n_rows, n_inputs) = self.roots[trees], values.shape
        cells, children = values.ravel(), self.children.ravel()
        nodes, starts = np.repeat(roots, n_rows), np.tile(np.arange(n_rows) * n_inputs, len(roots))
        walkers, leaves = np.arange(len(nodes)), np.empty_like(nodes)
        while len(walkers):
            tested = self.inputs.take(nodes)
            nodes = children.take(2 * nodes + (cells.take(starts + tested) > self.thresholds.take(nodes)))
            if len(arrived := np.flatnonzero(tested == _LEAF)):
                leaves[walkers.take(arrived)] = nodes.take(arrived)
                going = np.flatnonzero(tested != _LEAF)
                walkers, nodes, starts = walkers.take(going), nodes.take(going), starts.take(going)
        return self.outputs.take(leaves, 0).reshape(len(roots), n_rows, -1).mean(0)


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that split float32 values exactly as these float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
