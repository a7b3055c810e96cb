"""A mixture of neighbourhoods of the training rows, which says what each column would tell about a row's label."""

from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.methods.panels.coding import Coding
from afaray.methods.state import State
from afaray.problem import Problem
from afaray.problem.tracing import replaceable

_BINS = 8
_COMPONENTS, _FEWEST_PER_CLASS = 1000, 4
# In rows: how far a neighbourhood's histogram is drawn towards its class's, and a class's towards everyone's.
_CLASS_ROWS, _OVERALL_ROWS = 1.0, 1.5
_NEIGHBOURS, _CLOSE_NEIGHBOURS, _ANCHOR_ROWS = 40, 24, 8.0
_TINY = 1e-20
_RANGES = 8
_LEAST_VARIANCE = 1e-3


def positions(coding: Coding, values: Tensor) -> Tensor:
    """[rows, columns] from 0 to 1, or NaN: halfway between a number's rank and its value. Categories take turns."""
    ends = coding.knots[:, [0, -1]].T
    low, high = coding.ranks(ends)
    spread = ((coding.ranks(values) - low) / (high - low) + (values - ends[0]) / (ends[1] - ends[0])) / 2
    numbers = spread.clamp(0, 1).where(ends[1] > ends[0], (values != ends[0]).float())
    return numbers.where(coding.levels == 0, values % _BINS / (_BINS - 1)).where(~values.isnan(), torch.nan)


def _shares(places: Tensor) -> Tensor:
    """[rows, columns, bins]: a value is shared between the two nearest bins, and NaN is in none."""
    return (1 - (places.nan_to_num(-1.0)[..., None] * (_BINS - 1) - torch.arange(_BINS)).abs()).clamp_(min=0)


def neighbourhoods(points: Tensor, classes: Tensor, generator: torch.Generator) -> Tensor:
    """[classes, anchors, rows]: how many rows each counts for, around equally many anchors of each class.

    `classes` [classes, rows] is one-hot. Two in three neighbourhoods are tight, to catch what columns say only
    together. The others are broad, and so less noisy.
    """
    counts = classes.sum(1).long()
    per_class = max(_FEWEST_PER_CLASS, min(_COMPONENTS // len(classes), int(counts.max())))
    shuffled = (classes + torch.rand(len(points), generator=generator) / 2).argsort(1, descending=True)
    anchors = shuffled.gather(1, torch.arange(per_class) % counts.clamp(min=1)[:, None])
    distances = torch.cdist(points[anchors], points[None]).where(classes[:, None] > 0, torch.inf)
    nearest = distances.topk(min(_NEIGHBOURS, len(points)), largest=False)
    ranks = torch.arange(nearest.values.shape[2])
    tight = (ranks < _CLOSE_NEIGHBOURS) * _ANCHOR_ROWS / (1 + ranks)
    weights = tight.where(torch.arange(per_class)[:, None] % 3 > 0, 1.0) * nearest.values.isfinite()
    return distances.zero_().scatter_(2, nearest.indices, weights)


def fit_guide(problem: Problem, places: Tensor, known: Tensor, generator: torch.Generator) -> tuple[State, Tensor]:
    """Its state, and its `neighbourhoods`, from rows of these `known` labels.

    For a number, neighbours are sought within one range of it, and each neighbourhood has its own mean and variance.
    """
    task = problem.task
    labels = task.strata(known, _RANGES)
    shares, classes, seen = (
        _shares(places),
        torch.eye(problem.n_classes or int(labels.max()) + 1)[labels].T,
        ~places.isnan(),
    )
    typical = (classes @ places.nan_to_num() + places.nanmean(0).nan_to_num()) / (classes @ seen.float() + 1)
    points = places.where(seen, typical[labels])
    members = neighbourhoods(points, classes, generator)

    def histograms(weights: Tensor, prior: Tensor, prior_rows: float) -> Tensor:
        counts = torch.tensordot(weights, shares, 1) + prior_rows * prior
        return counts / counts.sum(-1, keepdim=True)

    overall = histograms(torch.ones(len(labels)), torch.full((_BINS,), 1 / _BINS), 1.0)
    of_class = histograms(classes, overall, _OVERALL_ROWS)
    weights = members / members.sum(2, keepdim=True).clamp(min=1)
    means, usage = (weights @ points).flatten(0, 1), weights.sum((0, 1))
    scatter, counts = ((points.T * usage) @ points - means.T @ means) / len(means), classes.sum(1) + 0.5
    state = {
        "chances": histograms(members, of_class[:, None], _CLASS_ROWS).half(),
        "prior": counts / counts.sum(),
        "means": means.half(),
        # New rows lie further from a neighbourhood's mean than its own do.
        "covariance": scatter + torch.diag(0.25 * scatter.diag() + 2e-3),
    }
    if problem.target is not None:
        numbers = task.encoded(known)
        state["moments"] = (weights @ torch.cat([numbers, numbers.square() + _LEAST_VARIANCE], 1)).flatten(0, 1)
    return state, members


@dataclass(frozen=True, eq=False)
class Guide:
    """Within a component the columns are independent, but columns that move together there count as fewer."""

    chances: Tensor
    """[classes, components, columns * bins]"""
    logs: Tensor
    log_prior: Tensor
    overlap: Tensor
    """[columns, columns]: squared correlations within a component."""
    means: Tensor
    covariance: Tensor
    moments: Tensor | None
    """[classes * components, 2]: the mean of a number and of its square."""

    @property
    def n_outputs(self) -> int:
        return len(self.log_prior) if self.moments is None else 2

    @staticmethod
    def of(state: State) -> "Guide":
        chances, covariance = state["chances"].float().clamp(min=1e-6).flatten(2), state["covariance"]
        overlap = covariance.square() / (covariance.diag() * covariance.diag()[:, None])
        logs = chances.log().flatten(0, 1).T.contiguous()
        return Guide(
            chances, logs, state["prior"].log(), overlap, state["means"].float(), covariance, state.get("moments")
        )

    def log_joint(self, places: Tensor, log_weights: Tensor | None = None) -> Tensor:
        """[rows, classes, components], up to a constant. `log_weights` sum to the same in each class."""
        crowd = ((~places.isnan()).float() @ self.overlap).clamp(min=1)
        logs = (_shares(places) / crowd[..., None]).flatten(1) @ self.logs
        logs = logs.unflatten(1, self.chances.shape[:2]) + self.log_prior[:, None]
        return logs if log_weights is None else logs + log_weights

    def by_histograms(self, places: Tensor) -> Tensor:
        """[rows, outputs]: normalised logits."""
        return self._answer(self.log_joint(places))

    def _answer(self, log_joint: Tensor) -> Tensor:
        if self.moments is None:
            return log_joint.logsumexp(2).log_softmax(1)
        mean, square = (log_joint.flatten(1).softmax(1) @ self.moments).unbind(1)
        return torch.stack([mean, (square - mean.square()).clamp(min=_LEAST_VARIANCE).log() / 2], 1)

    @replaceable
    def by_gaussians(self, places: Tensor) -> Tensor:
        """The same, if all components were Gaussians of one covariance."""
        return self.by_gaussians_of(max(1, int((~places.isnan()).sum(1).max())), places)

    def by_gaussians_of(self, most: int, places: Tensor) -> Tensor:
        """For rows that show no more than `most` columns."""
        seen = ~places.isnan()
        columns = (~seen).int().argsort(dim=1, stable=True)[:, :most]
        held = seen.gather(1, columns)
        pairs, eye = held[:, :, None] & held[:, None], torch.eye(columns.shape[1])
        covariance = self.covariance[columns[:, :, None], columns[:, None]].where(pairs, eye)
        whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), eye, upper=False) * held[:, None]
        offsets = self.means.T[columns] - places.gather(1, columns).nan_to_num()[..., None]
        logs = -(whitening @ offsets).square_().sum(1).unflatten(1, self.chances.shape[:2]) / 2
        return self._answer(logs + self.log_prior[:, None])

    def gains(self, places: Tensor, class_weights: Tensor, log_weights: Tensor | None = None) -> Tensor:
        """[rows, columns]: the share of each row's doubt that a column is expected to remove."""
        logs = self.log_joint(places, log_weights)
        # Numbers too small for float32 would slow the products down a hundredfold.
        belief = (logs - logs.amax((1, 2), keepdim=True)).clamp_(min=-25).exp_() * class_weights[:, None]
        novelty = ((~places.isnan()).float() @ (1 - self.overlap).clamp(min=1e-3).log()).exp()
        return self._explained(belief).clamp(1e-6, 0.999) * novelty

    def _explained(self, belief: Tensor) -> Tensor:
        if self.moments is None:
            joint = torch.bmm(belief.transpose(0, 1), self.chances)
            now, then = _doubt(belief.sum(2).T), _doubt(joint).unflatten(1, (-1, _BINS)).sum(2)
            return 1 - then / now[:, None].clamp(min=_TINY)
        belief, chances = belief.flatten(1) / belief.sum((1, 2))[:, None], self.chances.flatten(0, 1)
        mean, square = (belief @ self.moments).split(1, 1)
        shifts = ((belief * (self.moments[:, 0] - mean)) @ chances).square() / (belief @ chances)
        return shifts.unflatten(1, (-1, _BINS)).sum(2) / (square - mean.square()).clamp(min=_LEAST_VARIANCE)


def _doubt(joint: Tensor) -> Tensor:
    """The entropy over the first axis, times the total."""
    return -(joint / joint.sum(0)).log_().mul_(joint).sum(0)
