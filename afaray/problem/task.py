"""The loss by which methods weigh a purchase against its price."""

import torch
from torch import Tensor

from afaray.problem.problem import Problem

_LEAST_WEIGHT = 1e-3


class Task:
    """Cross-entropy in nats, in which each class counts by what it costs to miss it.

    A class's weight is its mean error cost over the cheapest class's, so equal costs give plain cross-entropy. The
    probabilities are tilted by the same weights, which keeps the loss proper: true probabilities still minimise it.
    """

    def __init__(self, problem: Problem) -> None:
        self.weights = torch.ones(problem.n_classes)
        if problem.error_costs is not None:
            costs = problem.error_costs
            regrets = (costs - costs.amin(1, keepdim=True)).sum(1)
            if regrets.any():
                self.weights = (regrets / regrets[regrets > 0].min()).clamp(min=_LEAST_WEIGHT).float()
        self.equal = bool((self.weights == 1).all())
        self._shares = problem.class_shares

    @property
    def mean_weight(self) -> float:
        """Over the rows of the data."""
        return 1.0 if self.equal else float(self._prior() @ self.weights)

    @property
    def first_entropy(self) -> float:
        """Before anything is known of a row."""
        return float(self.entropy(self._prior()))

    def _prior(self) -> Tensor:
        return torch.ones_like(self.weights) / len(self.weights) if self._shares is None else self._shares.float()

    def tilted(self, probabilities: Tensor) -> Tensor:
        """Each class's share [..., classes] of what is at stake."""
        if self.equal:
            return probabilities
        weighted = probabilities * self.weights
        return weighted / weighted.sum(-1, keepdim=True)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """[...] from `logits` or log-probabilities [..., classes], and `labels` that broadcast to [...]."""
        labels = labels.expand(logits.shape[:-1])
        tilted = logits if self.equal else logits + self.weights.log()
        surprise = -tilted.log_softmax(-1).gather(-1, labels[..., None])[..., 0]
        return surprise if self.equal else surprise * self.weights[labels]

    def entropy(self, probabilities: Tensor) -> Tensor:
        """[...]: the loss that is to be expected of true `probabilities` [..., classes]."""
        return -torch.xlogy(probabilities * self.weights, self.tilted(probabilities)).sum(-1)
