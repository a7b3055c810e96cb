"""How probabilities become a decision where the likeliest class is a poor one."""

import numpy as np
from torch import Tensor

from afaray.metrics import from_confusion
from afaray.problem.problem import Problem

# 0 predicts the likeliest class, and 1 treats all classes as equally common. The nearest to 0 comes first.
_POWERS = np.array(sorted(np.arange(-4, 25) / 16, key=abs))
_SMOOTHING = 0.1

Weights = list[float] | None


def choose_class_weights(problem: Problem, labels: Tensor, probabilities: Tensor) -> Weights:
    """The weights for `Problem.predict` that give the best macro F1 on these rows; None under any other metric.

    A class's weight is a power of its rarity, so one number is fitted however many classes there are. With two classes
    that is a threshold. Each power is scored together with its neighbours, since a few rows make F1 jump.
    """
    if problem.metric != "f1_macro" or problem.class_shares is None:
        return None
    shares, n_classes = problem.class_shares.numpy().clip(1e-9), problem.n_classes
    weights = (shares.max() / shares) ** _POWERS[:, None]
    pairs = (labels.numpy() * n_classes + problem.predict(probabilities, each.tolist()).numpy() for each in weights)
    confusion = np.stack([np.bincount(pair, minlength=n_classes**2) for pair in pairs])
    f1 = from_confusion(confusion.reshape(-1, n_classes, n_classes))["f1_macro"]
    nearness = np.exp(-0.5 * ((_POWERS[:, None] - _POWERS) / _SMOOTHING) ** 2)
    return weights[(nearness @ f1 / nearness.sum(1)).round(9).argmax()].tolist()
