"""How often `require` keeps its promise, from the table to the trained policy, on tables whose truth is known."""

import warnings

import numpy as np

import afaray

LEVEL, TABLES, ROWS, NEW_ROWS = 0.95, 100, 1540, 10_000
GAPS = np.array([2.0, 1.2, 0.8, 0.0])
METHODS = ("cascade", "tree")


def cases(labels, random):
    return random.normal(labels[:, None] * GAPS, 1)


def sensitivity(method, seed):
    """On new positive cases. A fifth of the rows are positive, so 77 of them set the threshold."""
    random, labels = np.random.default_rng(seed), (np.arange(ROWS) % 5 == 0).astype(int)
    model = afaray.AcquisitionClassifier(method, alpha=0.01, positive=1, require={"sensitivity": LEVEL})
    return model.fit(cases(labels, random), labels).predict(cases(np.ones(NEW_ROWS), random)).mean()


def measure():
    lines = []
    for method in METHODS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = np.array([sensitivity(method, seed) for seed in range(TABLES)])
        measured = f"{(found >= LEVEL).sum()} (mean sensitivity {found.mean():.3f}, lowest {found.min():.3f})"
        lines.append((f"{method}: tables of {TABLES} on which the floor holds", "90", measured))
    return lines


GOALS = {"require": measure}
