"""Keeps scikit-learn and XGBoost on one thread, so that their numbers do not depend on the number of cores."""

from contextlib import AbstractContextManager
from importlib import import_module

from threadpoolctl import threadpool_limits


def one_thread() -> AbstractContextManager[object]:
    # A limit reaches only the libraries that are already loaded, and SciPy brings a BLAS of its own.
    import_module("scipy.linalg")
    return threadpool_limits(1)
