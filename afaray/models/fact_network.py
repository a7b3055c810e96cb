"""F-Act's masks, reconstruction and prediction (Rex et al. 2024, section 3)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from afaray.models.decoding import present
from afaray.models.encoding import Encoder
from afaray.models.networks import mlp
from afaray.models.self_supervision import masked_mean
from afaray.problem import Problem
from afaray.problem.stakes import Stakes


class Masks(nn.Module):
    """The logits of both masks, one for each action. Known columns pass both unchanged."""

    def __init__(self, n_actions: int) -> None:
        super().__init__()
        self.soft = nn.Parameter(torch.zeros(n_actions))
        self.hard = nn.Parameter(torch.zeros(n_actions))

    @property
    def core(self) -> Tensor:
        """[actions] bool: the hard mask at temperature 0."""
        return self.hard > 0

    def draw(self, n_rows: int, temperature: float, generator: torch.Generator) -> Tensor:
        """[rows, actions]: hard masks of zeros and ones, with the gradient of their Gumbel-softmax relaxation."""
        # The difference of two Gumbel variables is logistic.
        noisy = self.hard + torch.rand(n_rows, len(self.hard), generator=generator).logit_(1e-6)
        relaxed = (noisy / temperature).sigmoid()
        return (noisy > 0) + (relaxed - relaxed.detach())


class Losses(NamedTuple):
    prediction: Tensor
    sparsity: Tensor
    reconstruction: Tensor


def intervened_share(interventions: Tensor, omega: float) -> Tensor:
    """omega^k / (1 + omega^k), which does not overflow."""
    return (interventions * math.log(omega)).sigmoid()


class FactNetwork(nn.Module):
    """The paper's reconstruction module is the soft mask times `reconstructor`, which itself answers in scores.

    So a reconstruction can be read in the source's units without dividing by a soft mask that may be near 0.
    """

    def __init__(self, problem: Problem, hidden: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.encoder = Encoder(problem)
        self.masks = Masks(problem.n_actions)
        self.reconstructor = mlp(self.encoder.n_scores, hidden, self.encoder.n_scores, dropout)
        self.predictor = mlp(self.encoder.n_scores, hidden, problem.n_classes, dropout)
        self._stakes = Stakes(problem)
        self._relative_prices = (problem.prices.full / problem.prices.mean).float()

    def reconstructed(self, values: Tensor) -> Tensor:
        """[rows, scores] from `values` [rows, columns]: the core's reconstruction, with every seen value put in."""
        scores = self.encoder.scores(values)
        estimates = self.reconstructor(scores * (self._soft_mask() * self.encoder.spread(self.masks.core)))
        return scores.where(present(self.encoder, values), estimates)

    def forward(self, values: Tensor) -> Tensor:
        """Logits [rows, classes]."""
        return self.predictor(self._soft_mask() * self.reconstructed(values))

    def losses(self, scores: Tensor, known: Tensor, labels: Tensor, hard: Tensor, omega: float) -> Losses:
        """The three parts of the loss under the masks `hard` [rows, actions].

        `known` [rows, scores] is 1 where a row has a value. The others are reconstructed, also after the
        interventions, and have no error to count.
        """
        soft, kept = self._soft_mask(), self.encoder.spread(hard) * known
        targets = soft * scores
        errors = soft * self.reconstructor(targets * kept) - targets
        plain = self._stakes.loss(self.predictor(torch.addcmul(targets, 1 - kept, errors)), labels)
        intervened = self._stakes.loss(self.predictor(torch.addcmul(targets, 1 - known, errors)), labels)
        share = intervened_share((1 - hard.detach()).sum(1), omega)
        # Under error costs the weights would otherwise shift the balance between the three parts.
        prediction = torch.lerp(plain, intervened, share).mean() / self._stakes.weights[labels].mean()
        sparsity = (self._relative_prices * (self.masks.soft.sigmoid() + self.masks.hard.sigmoid())).sum()
        return Losses(prediction, sparsity, masked_mean(errors.square(), known - kept))

    def _soft_mask(self) -> Tensor:
        return self.encoder.spread(self.masks.soft.sigmoid())
