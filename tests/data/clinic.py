"""A small clinical table, and the data set that a spec's entry makes of it."""

import numpy as np
import pandas as pd

from afaray.sweep.plan.datasets import resolve_datasets
from afaray.sweep.spec.load import load_spec


def clinic(n_rows=120, seed=0):
    random = np.random.default_rng(seed)
    ill = np.arange(n_rows) % 3 == 0
    return pd.DataFrame(
        {
            "age": random.integers(20, 90, n_rows),
            "sex": random.choice(["f", "m"], n_rows),
            "smoker": random.random(n_rows) < 0.3,
            "ldl": np.where(random.random(n_rows) < 0.2, np.nan, (3 + ill + random.normal(size=n_rows)).round(2)),
            "hdl": (1.5 + random.random(n_rows)).round(3),
            "platelets": random.integers(900, 4000, n_rows),
            "ward": random.choice(["Süd", "Nord, alt", "West"], n_rows),
            "diagnosis": np.where(ill, "sepsis", "well"),
        }
    )


def visits(n_people=150, n_visits=5, seed=0):
    """Each person has a class at random, and eight levels of their own around which their visits vary."""
    random = np.random.default_rng(seed)
    who = random.permutation(np.repeat(np.arange(n_people), n_visits))
    values = random.normal(size=(n_people, 8))[who] + 0.3 * random.normal(size=(len(who), 8))
    diagnosis = random.choice(["sepsis", "well"], n_people)[who]
    return pd.DataFrame(values).add_prefix("t").assign(who=[f"P{each}" for each in who], diagnosis=diagnosis)


def planned(**entry):
    return resolve_datasets(load_spec({"datasets": [entry], "methods": ["random"]}))[0]


def from_frame(frame, **keys):
    return planned(**{"data": frame, "target": "diagnosis"} | keys).dataset


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
