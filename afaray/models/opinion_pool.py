"""A classifier that weighs a mixture's opinion against a network's, by what validation rows say of each."""

from dataclasses import dataclass

import torch
from scipy import optimize
from torch import Tensor
from torch.nn import functional

from afaray.models.classifier import MaskedClassifier
from afaray.models.mixture import Mixture
from afaray.problem import Evidence

# A mixture of sharp components can be surer than any training set justifies.
_LEAST_LOG_CHANCE = -12.0
_LARGEST_WEIGHT = 2.0
_ROWS_BEHIND_PRIOR = 8.0


@dataclass(frozen=True, eq=False)
class OpinionPool:
    """Adds both models' weighted log-odds to the prior's.

    The weights shift as a row fills up: each further column that is not independent makes a mixture too sure.
    """

    mixture: Mixture
    network: MaskedClassifier
    weights: Tensor
    """[2, 2]: the mixture's and the network's, first with nothing bought and then with everything."""

    @classmethod
    def fit(
        cls, mixture: Mixture, network: MaskedClassifier, evidence: Evidence, labels: Tensor, n_rows: int
    ) -> "OpinionPool":
        """The weights of least cross-entropy on `evidence`, which shows states of `n_rows` different rows."""
        even = torch.full((4,), 0.5)
        with torch.no_grad():
            opinions = cls(mixture, network, even.view(2, 2))._opinions(evidence).double()

        def loss_and_slope(numbers: object) -> tuple[float, list[float]]:
            weights = torch.tensor(numbers, requires_grad=True)
            loss = functional.cross_entropy(network.log_prior + opinions @ weights, labels)
            loss = loss + _ROWS_BEHIND_PRIOR / n_rows * (weights - even).square().mean()
            return loss.item(), torch.autograd.grad(loss, weights)[0].tolist()

        best = optimize.minimize(loss_and_slope, even.tolist(), jac=True, bounds=[(0, _LARGEST_WEIGHT)] * 4)
        return cls(mixture, network, torch.tensor(best.x).float().view(2, 2))

    def probabilities(self, evidence: Evidence) -> Tensor:
        return (self.network.log_prior + self._opinions(evidence) @ self.weights.flatten()).softmax(1)

    def _opinions(self, evidence: Evidence) -> Tensor:
        """[rows, classes, 4]: what each weight multiplies."""
        of_mixture = self.mixture.log_probabilities(evidence.values).clamp(min=_LEAST_LOG_CHANCE)
        of_network = self.network(self.network.encoder(evidence)).log_softmax(1)
        both = torch.stack([of_mixture, of_network], 2) - self.network.log_prior[:, None]
        fullness = (evidence.bought.float().mean(1) ** 0.5)[:, None, None]
        return torch.cat([both * (1 - fullness), both * fullness], 2)
