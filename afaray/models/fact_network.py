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


class Mask(nn.Module):
    """One logit for each action. Known columns pass unchanged."""

    def __init__(self, n_actions: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(n_actions))

    @property
    def probabilities(self) -> Tensor:
        return self.logits.sigmoid()

    def draw(self, n_rows: int, temperature: float, generator: torch.Generator) -> Tensor:
        """[rows, actions]: hard masks of zeros and ones, with the gradient of their Gumbel-softmax relaxation."""
        # The difference of two Gumbel variables is logistic.
        noisy = self.logits + torch.rand(n_rows, len(self.logits), generator=generator).logit_(1e-6)
        relaxed = (noisy / temperature).sigmoid()
        return (noisy > 0) + (relaxed - relaxed.detach())


class Losses(NamedTuple):
    prediction: Tensor
    sparsity: Tensor
    reconstruction: Tensor
    upkeep: Tensor
    """Not the paper's: the reconstruction error before the soft mask, which also counts what that mask shuts."""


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
        self.soft, self.hard = Mask(problem.n_actions), Mask(problem.n_actions)
        self.reconstructor = mlp(self.encoder.n_scores, hidden, self.encoder.n_scores, dropout)
        self.predictor = mlp(self.encoder.n_scores, hidden, problem.n_classes, dropout)
        self._stakes = Stakes(problem)
        self._relative_prices = problem.prices.in_means(problem.prices.full)

    @property
    def core(self) -> Tensor:
        """[actions] bool: the hard mask at temperature 0."""
        return self.hard.logits > 0

    def reconstructed(self, values: Tensor) -> Tensor:
        """[rows, scores] from `values` [rows, columns]: the core's reconstruction, with every seen value put in."""
        scores = self.encoder.scores(values)
        estimates = self.reconstructor(scores * (self._soft_mask() * self.encoder.spread(self.core)))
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
        misses = self.reconstructor(targets * kept) - scores
        errors = soft * misses
        plain = self._stakes.loss(self.predictor(torch.addcmul(targets, 1 - kept, errors)), labels)
        intervened = self._stakes.loss(self.predictor(torch.addcmul(targets, 1 - known, errors)), labels)
        share = intervened_share((1 - hard.detach()).sum(1), omega)
        # Under error costs the weights would otherwise shift the balance between the three parts.
        prediction = torch.lerp(plain, intervened, share).mean() / self._stakes.weights[labels].mean()
        sparsity = (self._relative_prices * (self.soft.probabilities + self.hard.probabilities)).sum()
        # Detached, or the hard mask would keep noise merely to get it out of the mean.
        hidden, squares = (known - kept).detach(), misses.square()
        return Losses(prediction, sparsity, masked_mean(soft.square() * squares, hidden), masked_mean(squares, hidden))

    def _soft_mask(self) -> Tensor:
        return self.encoder.spread(self.soft.probabilities)
