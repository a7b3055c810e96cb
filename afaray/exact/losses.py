"""What stopping costs a Bayes classifier.

A loss maps masses [groups, classes] to [groups]: each group's expected loss times its mass, so that groups add up.
"""

from collections.abc import Callable

import numpy as np

Loss = Callable[[np.ndarray], np.ndarray]


def log_loss(masses: np.ndarray) -> np.ndarray:
    shares = np.divide(masses, masses.sum(1, keepdims=True), out=np.ones_like(masses), where=masses > 0)
    return -(masses * np.log(shares)).sum(1)


def cheapest_error(error_costs: np.ndarray) -> Loss:
    """The loss of the cheapest prediction under `error_costs` [true class, predicted class]."""
    return lambda masses: (masses @ error_costs).min(1)


def infinite_unless_certain(masses: np.ndarray) -> np.ndarray:
    return np.where((masses > 0).sum(1) > 1, np.inf, 0.0)
