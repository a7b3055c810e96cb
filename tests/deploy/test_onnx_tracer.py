"""The pieces of the translation to ONNX, against torch and LightGBM."""

import zlib

import lightgbm
import numpy as np
import onnxruntime
import pytest
import torch
from onnx import helper

from afaray.deploy.onnx.graph import ML, Untranslatable
from afaray.deploy.onnx.substitutes import tracing
from afaray.deploy.onnx.tracer import Tracer
from afaray.models.networks import mlp
from afaray.models.predictors.boosting import Forest


def translated(function, values):
    """`function(values)` by onnxruntime, after tracing it on other values."""
    tracer = Tracer()
    with tracing(tracer):
        answer = function(tracer.follow(torch.ones_like(values), "values"))
    graph = tracer.graph.finished({"values": values}, [(tracer.name(answer), answer)])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
    blob = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    return torch.from_numpy(onnxruntime.InferenceSession(blob).run(None, {"values": values.numpy()})[0])


@pytest.mark.parametrize(("n_classes", "least_in_leaf"), [(2, 5), (3, 5), (3, 5000)])
def test_trees_with_gaps_and_many_categories_give_lightgbms_answers(n_classes, least_in_leaf):
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(1500, 2)), random.integers(70, size=1500)]).astype(np.float32)
    labels = (values[:, 2] % 3 + (values[:, 0] > 0) + (values[:, 1] > 0.5)).astype(int) % n_classes
    values[random.random(1500) < 0.1, ::2] = np.nan
    task = {"objective": "binary"} if n_classes == 2 else {"objective": "multiclass", "num_class": 3}
    settings = task | {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": least_in_leaf, "min_data_per_group": 5}
    booster = lightgbm.train(settings, lightgbm.Dataset(values, labels, categorical_feature=[2]), 8)
    forest = Forest(np.frombuffer(zlib.compress(booster.model_to_string().encode()), np.uint8))
    # No training row had a gap in the second column, or the category 90.
    values[::11, 1], values[::13, 2] = np.nan, 90
    expected = booster.predict(values, raw_score=True).reshape(1500, -1)
    assert np.allclose(translated(forest.margins, torch.from_numpy(values)), expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 5, 40])
def test_a_system_of_highly_correlated_columns_is_solved(size):
    def solved(factors):
        root = torch.linalg.cholesky(factors @ factors.mT + 0.01 * torch.eye(size))
        half = torch.linalg.solve_triangular(root, factors, upper=False)
        return torch.linalg.solve_triangular(root.mT, half, upper=True)

    factors = 1 + torch.randn(1, size, 3, dtype=torch.float64)
    assert torch.allclose(translated(solved, factors), solved(factors))


def test_a_wide_sparse_network_takes_none_of_its_shortcuts():
    network = mlp(20_000, [128], 2, sparse=True).requires_grad_(False)
    values = torch.randn(1, 20_000) * (torch.rand(1, 20_000) < 0.01)
    assert torch.allclose(translated(network, values), network(values), atol=1e-5)


def into_a_part(values):
    whole = torch.zeros(4)
    whole[:2].add_(values)
    return whole + values.sum()


@pytest.mark.parametrize(
    "function",
    [into_a_part, lambda values: values * float(values[0]), lambda values: torch.tensor(values.tolist()), torch.sin],
)
def test_code_that_cannot_be_followed_is_not_frozen_at_the_examples_values(function):
    with pytest.raises(Untranslatable):
        translated(function, torch.randn(2))
