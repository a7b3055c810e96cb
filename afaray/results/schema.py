"""The columns of every table."""

import pyarrow as pa

from afaray.metrics import SCORES

FORMAT_VERSION = 1

_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()

COORDINATES = {
    "cell_id": _TEXT,
    "method": _TEXT,
    "dataset": _TEXT,
    "budget": _NUMBER,
    "alpha": _NUMBER,
    "train_budget": _NUMBER,
    "train_alpha": _NUMBER,
    "target_cost": _NUMBER,
    "mechanism": _TEXT,
    "missing_rate": _NUMBER,
    "missing_at": _TEXT,
    "missing_unit": _TEXT,
    "seed": _COUNT,
}
TEST_SCORES = [prefix + name for prefix in ("", "own_") for name in ("mean_cost", *SCORES)]
ALL_SCORES = TEST_SCORES + [f"val_{name}" for name in TEST_SCORES]

_COLUMNS = {
    "cells": {
        **COORDINATES,
        "definition": _TEXT,
        "method_name": _TEXT,
        "params": _TEXT,
        "family": _TEXT,
        "realised_rate": _NUMBER,
        "target_met": pa.bool_(),
        "n_test": _COUNT,
        "train_seconds": _NUMBER,
        "eval_seconds": _NUMBER,
        "stage_ids": pa.list_(_TEXT),
        **dict.fromkeys(ALL_SCORES, _NUMBER),
    },
    "steps": {
        "cell_id": _TEXT,
        "row": _COUNT,
        "step": _COUNT,
        "action": _TEXT,
        "total_cost": _NUMBER,
        "true_class": _TEXT,
        "prediction": _TEXT,
        "own_prediction": _TEXT,
        "probabilities": pa.list_(_NUMBER),
    },
    "curves": {"cell_id": _TEXT, "step": _COUNT, **dict.fromkeys(TEST_SCORES, _NUMBER)},
    "failures": {**COORDINATES, "stage": _TEXT, "error": _TEXT, "traceback": _TEXT, "output": _TEXT},
    "datasets": {
        "dataset": _TEXT,
        "source": _TEXT,
        "params": _TEXT,
        "group": _TEXT,
        "metric": _TEXT,
        "actions": pa.list_(_TEXT),
        "prices": pa.list_(_NUMBER),
        "classes": pa.list_(_TEXT),
        "positive": _TEXT,
        "horizon": _NUMBER,
    },
    "stages": {
        "stage_id": _TEXT,
        "name": _TEXT,
        "seed": _COUNT,
        "train_budget": _NUMBER,
        "train_alpha": _NUMBER,
        "seconds": _NUMBER,
        "learning_curves": pa.list_(pa.struct({"name": _TEXT, "step": _COUNT, "value": _NUMBER})),
        "ranking": pa.list_(_TEXT),
    },
}
SCHEMAS = {
    table: pa.schema(columns, metadata={"afaray_format_version": str(FORMAT_VERSION)})
    for table, columns in _COLUMNS.items()
}

# The tables that hold a finished cell, in the order in which they are written.
CELL_TABLES = ("steps", "curves", "cells")
