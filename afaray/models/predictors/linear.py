"""A linear predictor whose coefficients are right for every subset of the columns."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.models.decoding import present
from afaray.models.encoding import Encoder
from afaray.problem import Evidence, Problem, Rows
from afaray.problem.task import Task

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
        n_scores, n_classes = self.encoder.n_scores, problem.task.n_encoded
        self.register_buffer("log_prior", torch.zeros(n_classes))
        self.register_buffer("means", torch.zeros(n_classes, n_scores))
        self.register_buffer("loadings", torch.zeros(n_scores, min(_FACTORS, n_scores)))
        self.register_buffer("precisions", torch.zeros(n_scores))

    def log_probabilities(self, evidence: Evidence) -> Tensor:
        return self._posterior(self.encoder.scores(evidence.values), present(self.encoder, evidence.values))[0].float()

    def expected(self, evidence: Evidence, places: Tensor) -> Tensor:
        """[rows, places + 1]: the scores at `places`, seen or else expected; then how well the factors are known."""
        scores, seen = self.encoder.scores(evidence.values), present(self.encoder, evidence.values)
        log_probabilities, root, gaps = self._posterior(scores, seen)
        chances = log_probabilities.exp()
        factors = _solved(root.mT, gaps @ chances[..., None], upper=True)[..., 0]
        guesses = chances @ self.means[:, places].double() + factors @ self.loadings[places].double().T
        information = root.diagonal(0, 1, 2).log().sum(1, keepdim=True).expand(len(scores), 1)
        # Rounded, so that no tree can split on rounding errors, which depend on a batch's size.
        return torch.cat([scores[:, places].where(seen[:, places], guesses), information], 1).round(decimals=3).float()

    def fit(self, task: Task, rows: Rows) -> None:
        scores, seen = self.encoder.scores(rows.values), present(self.encoder, rows.values).float()
        residuals = self._explain(task, rows.labels, scores, seen)
        variances = _variances(residuals, seen)
        loadings = _factors(residuals / variances.sqrt(), min(_FACTORS, len(variances)))
        self.loadings[:, : loadings.shape[1]] = loadings * variances.sqrt()[:, None]
        left = (1 - loadings.square().sum(1)).clamp(min=0.01)
        self.precisions.copy_((self.encoder.inverse_scale > 0) / variances / left)

    def _explain(self, task: Task, labels: Tensor, scores: Tensor, seen: Tensor) -> Tensor:
        """Fits what the label says of the scores, and returns the rest."""
        members = task.encoded(labels)
        counts = members.T @ seen
        means = members.T @ scores / counts.clamp(min=1)
        residuals = (scores - means[labels]) * seen
        # James and Stein: the class means of a column of noise shrink to nothing.
        spread = (counts * means.square()).sum(0) / _variances(residuals, seen) / max(1, len(means) - 1)
        self.means.copy_(means * (1 - 1 / spread).clamp(min=0))
        self.log_prior.copy_(task.prior(labels))
        return residuals

    def _posterior(self, scores: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The classes' log-probabilities, the Cholesky root of the factors' precision, and their means times it.

        Rows that all show the same columns, as those of a panel do, share one root.
        """
        read = self.precisions.nonzero()[:, 0]
        means, loadings = self.means[:, read].double(), self.loadings[read].double()
        weights = seen[:, read] * self.precisions[read].double()
        weighted, n_factors = scores[:, read] * weights, loadings.shape[1]
        weights = _one_if_alike(weights)
        alone = weighted @ means.T - weights @ means.square().T / 2
        # Woodbury's identity leaves one small system for each row, in the space of the factors.
        products = (loadings[:, :, None] * torch.cat([loadings, means.T], 1)[:, None]).flatten(1)
        inner, of_means = (weights @ products).unflatten(1, (n_factors, -1)).split([n_factors, len(means)], 2)
        root = torch.linalg.cholesky(inner + torch.eye(n_factors))
        gaps = _solved(root, (weighted @ loadings)[..., None] - of_means, upper=False)
        return (self.log_prior + alone + gaps.square().sum(1) / 2).log_softmax(1), root, gaps


class FactorRegression(Discriminant):
    """For a number: one Gaussian, whose last factor is the target. With everything seen it is a ridge regression."""

    prior: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.loadings = functional.pad(self.loadings, (0, 1))
        self.register_buffer("prior", torch.zeros(2))

    def log_probabilities(self, evidence: Evidence) -> Tensor:
        _, root, gaps = self._posterior(self.encoder.scores(evidence.values), present(self.encoder, evidence.values))
        deviations = (self.prior[1].exp() / root[:, -1, -1]).expand(len(gaps))
        return torch.stack([self.prior[0] + gaps[:, -1, 0] * deviations, deviations.log()], 1).float()

    def _explain(self, task: Task, labels: Tensor, scores: Tensor, seen: Tensor) -> Tensor:
        self.prior.copy_(task.prior(labels))
        targets = (task.encoded(labels) - self.prior[0]) / self.prior[1].exp()
        slopes = (targets * scores).sum(0) / (targets.square() * seen).sum(0).clamp(min=1)
        # James and Stein again: the slope of a column of noise shrinks to nothing.
        self.loadings[:, -1] = slopes * (1 - 1 / (seen.sum(0) * slopes.square())).clamp(min=0)
        return (scores - targets * slopes) * seen


def linear_model(problem: Problem) -> Discriminant:
    return Discriminant(problem) if problem.target is None else FactorRegression(problem)


def train_linear(
    problem: Problem, train: Rows, encoder: Encoder, generator: torch.Generator, columns: Tensor | None = None
) -> dict[str, Any]:
    """`encoder` has been fitted. The model ignores all but the `columns`, if those are given."""
    model = linear_model(problem)
    model.encoder.load_state_dict(encoder.state_dict())
    if columns is not None:
        model.encoder.inverse_scale *= torch.isin(encoder.column_of_score, columns)
    model.fit(problem.task, train.take(torch.randperm(len(train), generator=generator)[:_ROWS_TO_FIT]))
    return model.state_dict()


def _one_if_alike(rows: Tensor) -> Tensor:
    return rows[:1] if len(rows) > 1 and bool((rows == rows[:1]).all()) else rows


def _solved(roots: Tensor, sides: Tensor, upper: bool) -> Tensor:
    """[rows, factors, k]. With one root for all rows it is one large system, which is far quicker than many small."""
    if len(roots) == len(sides):
        return torch.linalg.solve_triangular(roots, sides, upper=upper)
    flat = torch.linalg.solve_triangular(roots[0], sides.transpose(0, 1).flatten(1), upper=upper)
    return flat.unflatten(1, (len(sides), -1)).transpose(0, 1)


def _variances(residuals: Tensor, seen: Tensor) -> Tensor:
    """As if two more rows had the variance of the whole column: a column may be constant within each class."""
    return (residuals.square().sum(0) + 2) / (seen.sum(0) + 2)


def _factors(residuals: Tensor, most: int) -> Tensor:
    """[scores, factors]: the leading axes of the correlations, shrunk the more the fewer rows there are."""
    sample = residuals[: max(4 * most, _CELLS_TO_FACTOR // residuals.shape[1])]
    _, singular, axes = torch.linalg.svd(sample, full_matrices=False)
    variances = singular.square() / len(sample)
    beyond = (variances[:most] - variances[min(most, len(variances) - 1)]).clamp(min=0)
    shrinkage = max(_LEAST_SHRINKAGE, most / (most + len(residuals)))
    return axes[:most].T * ((1 - shrinkage) * beyond).sqrt()
