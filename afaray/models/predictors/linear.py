"""A linear classifier whose coefficients are right for every subset of the columns."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.models.decoding import present
from afaray.models.encoding import Encoder
from afaray.problem import Evidence, Problem, Rows

_FACTORS = 12
_ROWS_TO_FIT = 20_000
_CELLS_TO_FACTOR = 1 << 21
_LEAST_SHRINKAGE = 0.01


class Discriminant(nn.Module):
    """Linear discriminant analysis: each class is a Gaussian, and all share one covariance of a few factors.

    The columns that are unseen or empty are integrated out exactly. A logistic regression on masked rows has one
    coefficient for a column whatever else is bought, so it counts two copies of a column twice, or either by half.
    """

    log_prior: Tensor
    means: Tensor
    """[classes, scores]"""
    loadings: Tensor
    """[scores, factors]"""
    precisions: Tensor
    """[scores]: of the variance that the factors leave."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.encoder = Encoder(problem)
        n_scores = self.encoder.n_scores
        self.register_buffer("log_prior", torch.zeros(problem.n_classes))
        self.register_buffer("means", torch.zeros(problem.n_classes, n_scores))
        self.register_buffer("loadings", torch.zeros(n_scores, min(_FACTORS, n_scores)))
        self.register_buffer("precisions", torch.zeros(n_scores))

    def log_probabilities(self, evidence: Evidence) -> Tensor:
        return self._posterior(self.encoder.scores(evidence.values), present(self.encoder, evidence.values))[0].float()

    def expected(self, evidence: Evidence, places: Tensor) -> Tensor:
        """[rows, places + 1]: the scores at `places`, seen or else expected; then how well the factors are known."""
        scores, seen = self.encoder.scores(evidence.values), present(self.encoder, evidence.values)
        log_probabilities, root, gaps = self._posterior(scores, seen)
        chances = log_probabilities.exp()
        factors = torch.linalg.solve_triangular(root.mT, gaps @ chances[..., None], upper=True)[..., 0]
        guesses = chances @ self.means[:, places].double() + factors @ self.loadings[places].double().T
        information = root.diagonal(0, 1, 2).log().sum(1, keepdim=True)
        # Rounded, so that no tree can split on rounding errors, which depend on a batch's size.
        return torch.cat([scores[:, places].where(seen[:, places], guesses), information], 1).round(decimals=3).float()

    def _posterior(self, scores: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The classes' log-probabilities, the Cholesky root of the factors' precision, and their means times it."""
        read = self.precisions.nonzero()[:, 0]
        means, loadings = self.means[:, read].double(), self.loadings[read].double()
        weights = seen[:, read] * self.precisions[read].double()
        weighted, n_factors = scores[:, read] * weights, loadings.shape[1]
        alone = weighted @ means.T - weights @ means.square().T / 2
        # Woodbury's identity leaves one small system for each row, in the space of the factors.
        products = (loadings[:, :, None] * torch.cat([loadings, means.T], 1)[:, None]).flatten(1)
        inner, of_means = (weights @ products).unflatten(1, (n_factors, -1)).split([n_factors, len(means)], 2)
        root = torch.linalg.cholesky(inner + torch.eye(n_factors))
        gaps = torch.linalg.solve_triangular(root, (weighted @ loadings)[..., None] - of_means, upper=False)
        return (self.log_prior + alone + gaps.square().sum(1) / 2).log_softmax(1), root, gaps


def train_linear(
    problem: Problem, train: Rows, encoder: Encoder, generator: torch.Generator, columns: Tensor | None = None
) -> dict[str, Any]:
    """`encoder` has been fitted. The model ignores all but the `columns`, if those are given."""
    model = Discriminant(problem)
    model.encoder.load_state_dict(encoder.state_dict())
    encoder = model.encoder
    if columns is not None:
        encoder.inverse_scale *= torch.isin(encoder.column_of_score, columns)
    rows = train.take(torch.randperm(len(train), generator=generator)[:_ROWS_TO_FIT])
    scores, seen = encoder.scores(rows.values), present(encoder, rows.values).float()
    members = functional.one_hot(rows.labels, problem.n_classes).float()
    counts = members.T @ seen
    means = members.T @ scores / counts.clamp(min=1)
    residuals = (scores - means[rows.labels]) * seen
    # As if two more rows had the variance of the whole column: a column may be constant within each class.
    variances = (residuals.square().sum(0) + 2) / (seen.sum(0) + 2)
    # James and Stein: the class means of a column of noise shrink to nothing.
    spread = (counts * means.square()).sum(0) / variances / max(1, problem.n_classes - 1)
    model.means.copy_(means * (1 - 1 / spread).clamp(min=0))
    loadings = _factors(residuals / variances.sqrt(), model.loadings.shape[1])
    model.loadings[:, : loadings.shape[1]] = loadings * variances.sqrt()[:, None]
    model.precisions.copy_((encoder.inverse_scale > 0) / variances / (1 - loadings.square().sum(1)).clamp(min=0.01))
    model.log_prior.copy_(log_prior(problem, train))
    return model.state_dict()


def log_prior(problem: Problem, train: Rows) -> Tensor:
    counts = train.labels.bincount(minlength=problem.n_classes) + 0.5
    return (counts / counts.sum()).log()


def _factors(residuals: Tensor, most: int) -> Tensor:
    """[scores, factors]: the leading axes of the correlations, shrunk the more the fewer rows there are."""
    sample = residuals[: max(4 * most, _CELLS_TO_FACTOR // residuals.shape[1])]
    _, singular, axes = torch.linalg.svd(sample, full_matrices=False)
    variances = singular.square() / len(sample)
    beyond = (variances[:most] - variances[min(most, len(variances) - 1)]).clamp(min=0)
    shrinkage = max(_LEAST_SHRINKAGE, most / (most + len(residuals)))
    return axes[:most].T * ((1 - shrinkage) * beyond).sqrt()
