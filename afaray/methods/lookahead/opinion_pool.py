"""A classifier that weighs a mixture's opinion against the shared predictor's, by what validation rows say of each."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from afaray.models.classifier import MaskedClassifier, validation_states
from afaray.models.mixture.model import Mixture
from afaray.models.predictors.blend import Blend
from afaray.models.predictors.pool import assured_lead
from afaray.problem import Evidence, Problem, Rows
from afaray.problem.predictions import evidence

# A mixture of sharp components can be surer than any training set justifies.
_LEAST_LOG_CHANCE = -12.0
_LARGEST_WEIGHT = 2.0
_ROWS_BEHIND_PRIOR = 2.0
_VALUES_PER_PASS = 1 << 20


@dataclass(frozen=True, eq=False)
class OpinionPool:
    """Adds both models' weighted log-odds to the prior's.

    The weights shift as a row fills up: each further column that is not independent makes a mixture too sure.
    """

    mixture: Mixture
    predictor: MaskedClassifier | Blend
    weights: Tensor
    """[4]: the mixture's and the predictor's with nothing bought, then both with everything."""

    def probabilities(self, evidence: Evidence) -> Tensor:
        return (self.predictor.log_prior + _opinions(self.mixture, self.predictor, evidence) @ self.weights).softmax(1)


class ValidationPredictions:
    """Both models' opinions of random parts of the validation rows."""

    @torch.no_grad()
    def __init__(
        self,
        problem: Problem,
        mixture: Mixture,
        predictor: MaskedClassifier | Blend,
        rows: Rows,
        generator: torch.Generator,
    ) -> None:
        sample, subsets = validation_states(rows, generator)
        passes = torch.arange(len(sample)).split(max(1, _VALUES_PER_PASS // len(problem.columns)))
        seen = (evidence(problem, sample.values[part], subsets[part]) for part in passes)
        self._opinions = torch.cat([_opinions(mixture, predictor, part) for part in seen]).double()
        self._log_prior, self._labels = predictor.log_prior, sample.labels
        self._row_of_state = sample.positions

    def pooling_weights(self) -> Tensor:
        return self._best_near([0.5, 0.5, 0.5, 0.5]).float()

    def favours_the_mixture(self) -> bool:
        """Whether the mixture alone clearly beats the predictor alone, each at its best temperature."""
        mixed, learnt = (self._losses(self._best_near(alone)) for alone in ([1.0, 0, 1.0, 0], [0, 1.0, 0, 1.0]))
        return bool(assured_lead(learnt - mixed, self._row_of_state) > 0)

    def _losses(self, weights: Tensor) -> Tensor:
        return functional.cross_entropy(self._log_prior + self._opinions @ weights, self._labels, reduction="none")

    def _best_near(self, prior: list[float]) -> Tensor:
        """The weights of least cross-entropy, drawn towards `prior`. Those that it sets to 0 stay there."""
        from scipy import optimize

        pull = _ROWS_BEHIND_PRIOR / len(self._row_of_state.unique())

        def loss_and_slope(numbers: np.ndarray) -> tuple[float, list[float]]:
            weights = torch.tensor(numbers.tolist(), dtype=torch.float64, requires_grad=True)
            loss = self._losses(weights).mean() + pull * (weights - torch.tensor(prior)).square().sum()
            return loss.item(), torch.autograd.grad(loss, weights)[0].tolist()

        bounds = [(0.0, _LARGEST_WEIGHT if weight else 0.0) for weight in prior]
        return torch.tensor(optimize.minimize(loss_and_slope, prior, jac=True, bounds=bounds).x)


def _opinions(mixture: Mixture, predictor: MaskedClassifier | Blend, seen: Evidence) -> Tensor:
    """[rows, classes, 4]: what each of the pool's weights multiplies."""
    of_mixture = mixture.log_probabilities(seen.values).clamp(min=_LEAST_LOG_CHANCE)
    both = torch.stack([of_mixture, predictor.log_probabilities(seen)], 2) - predictor.log_prior[:, None]
    fullness = seen.bought.float().mean(1).sqrt()[:, None, None]
    return torch.cat([both * (1 - fullness), both * fullness], 2)
