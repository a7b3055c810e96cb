"""Runs a small cell of every method on a device, and prints where its matrix products were computed.

It has a process of its own, because torch cannot forget a backend once it is registered.
"""

import json
import sys

import torch

from afaray.methods.registry import built_in_methods
from afaray.models import classifier
from afaray.shards import Shards
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.stages.worker import Worker
from tests.quick import short_training
from tests.second_device import NAME, SecondDevice

quick = short_training(3)
quick.__enter__()
classifier._VALIDATION_STATES = 64
data = {
    "name": "cube_nm",
    "params": {"contexts": 2, "train_rows": 48, "validation_rows": 16, "test_rows": 16},
    "horizon": 2,
    "known": ["b0_x7"],
    "error_costs": ((1 + torch.arange(8) % 2)[:, None] * (1 - torch.eye(8))).tolist(),
}
methods = [
    {"name": name, "params": {"steps": 2} if "steps" in kind.Settings.model_fields else {}}
    for name, kind in built_in_methods().items()
    if name in sys.argv[1:] or not sys.argv[1:]
]
spec = {"datasets": [data], "methods": methods, "budgets": [{"budget": 2, "alpha": 0.001}], "seeds": 1}
plan = make_plan(spec | {"missingness": {"rates": [0.2]}})
blobs, places = {}, {}
with SecondDevice() as device:
    worker = Worker(lambda _: plan.datasets[0].dataset, NAME)
    for cell in plan.cells:
        device.products.clear()
        for stage in cell.stages():
            blobs[stage.id] = blobs.get(stage.id) or worker.train(stage, blobs, Shards())
        worker.evaluate(cell, blobs, Shards())
        places[cell.method.name] = sorted(device.products)
print(json.dumps(places))
