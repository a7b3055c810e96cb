"""LightGBM's trees as one TreeEnsemble node."""

import numpy as np
import torch
from onnx import numpy_helper
from torch import Tensor

from afaray.deploy.onnx.graph import ML
from afaray.deploy.onnx.tracer import Tracer
from afaray.models.predictors.boosting import Forest

# The bits of LightGBM's `decision_type`.
_BY_CATEGORY, _NAN_GOES_LEFT, _KNOWS_NAN = 1, 2, 8
# TreeEnsemble has no tree without a split, so both sides of this one lead to the only leaf.
_STUMP = {"split_feature": "0", "threshold": "0", "decision_type": "0", "left_child": "-1", "right_child": "-1"}


def margins(tracer: Tracer, forest: Forest, values: Tensor) -> Tensor:
    """`Forest.margins`. A split on categories reads a further input, which is 0 for those that go left."""
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.splitlines())
        for part in forest.text.partition("end of trees")[0].split("\nTree=")
    )
    trees = [tree | _STUMP if tree["num_leaves"] == "1" else tree for tree in trees]
    n_outputs, n_leaves = int(header["num_tree_per_iteration"]), np.array([int(tree["num_leaves"]) for tree in trees])
    n_splits = np.maximum(n_leaves - 1, 1)
    roots, first_leaves = n_splits.cumsum() - n_splits, n_leaves.cumsum() - n_leaves
    tree_of_split = np.arange(len(trees)).repeat(n_splits)

    def joined(key: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(" ".join(tree[key] for tree in trees).split(), dtype)

    columns, thresholds, kinds = joined("split_feature"), joined("threshold", np.float64), joined("decision_type")
    nan_goes_left = np.where(kinds & _KNOWS_NAN, kinds & _NAN_GOES_LEFT > 0, thresholds >= 0)
    sets: dict[tuple[int, int], int] = {}
    for split in np.flatnonzero(kinds & _BY_CATEGORY):
        key = int(columns[split]), _going_left(trees[tree_of_split[split]], int(thresholds[split]))
        columns[split], thresholds[split] = values.shape[1] + sets.setdefault(key, len(sets)), 0.5
    inputs = torch.cat([values.double(), _outside(values, list(sets))], 1) if sets else values.double()
    sides: dict[str, list[int]] = {}
    for side, children in {"true": joined("left_child"), "false": joined("right_child")}.items():
        targets = np.where(children < 0, ~children + first_leaves[tree_of_split], children + roots[tree_of_split])
        sides |= {f"nodes_{side}nodeids": targets.tolist(), f"nodes_{side}leafs": (children < 0).astype(int).tolist()}
    name = tracer.graph.add(
        "TreeEnsemble",
        tracer.name(inputs),
        domain=ML,
        n_targets=n_outputs,
        tree_roots=roots.tolist(),
        nodes_featureids=columns.tolist(),
        nodes_modes=numpy_helper.from_array(np.zeros(len(columns), np.uint8)),
        nodes_splits=numpy_helper.from_array(thresholds),
        nodes_missing_value_tracks_true=nan_goes_left.astype(int).tolist(),
        leaf_targetids=(np.arange(len(trees)) % n_outputs).repeat(n_leaves).tolist(),
        leaf_weights=numpy_helper.from_array(joined("leaf_value", np.float64)),
        **sides,
    )
    return tracer.follow(torch.zeros(len(values), n_outputs, dtype=torch.float64), name).float()


def _going_left(tree: dict[str, str], number: int) -> int:
    """The tree's set of categories of that `number`, with one bit for each."""
    start, end = map(int, tree["cat_boundaries"].split()[number : number + 2])
    return sum(int(word) << 32 * place for place, word in enumerate(tree["cat_threshold"].split()[start:end]))


def _outside(values: Tensor, sets: list[tuple[int, int]]) -> Tensor:
    """[rows, sets]: 0 where a set's column holds one of its categories, and otherwise 1, as for NaN."""
    beyond = max(bits.bit_length() for _, bits in sets)
    table = torch.tensor([[not bits >> level & 1 for _, bits in sets] for level in range(beyond + 1)])
    levels = values.nan_to_num(beyond).clamp(0, beyond).long()
    return table.gather(0, levels[:, [column for column, _ in sets]]).double()
