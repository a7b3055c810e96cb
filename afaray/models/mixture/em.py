"""Fits a mixture by EM, under a prior by which a component differs from the others in few columns.

For each component and column there are rival explanations: the column's background, which all components share, or a
distribution of the component's own. The parameters average them by their evidence. So a dozen rows are enough for a
component, however many columns are noise.
"""

import math

import torch
from torch import Tensor

from afaray.models.mixture.columns import Columns
from afaray.models.mixture.model import Mixture
from afaray.problem import Problem, Rows

Shares = list[Tensor]
"""For each class, [its rows, components per class]: how much of each row belongs to each component."""

_MOST_ROUNDS = 30
_SETTLED = 2e-3
_SMALLEST_VARIANCE = 0.02
_ROWS_BEHIND_VARIANCE = 10.0
_ROWS_BEHIND_WEIGHT = 0.3
_COMPONENTS_BEHIND_POOLING = 4.0
# Lets a background exist even when every component departs from it.
_LEAK = 0.01
_SHARP, _MILD = 0.2, 4.0
_POWER_ITERATIONS = 6


class Fitter:
    """Holds the training rows, class by class."""

    def __init__(self, problem: Problem, train: Rows, bins: int | None = None) -> None:
        self.columns = Columns.of(problem, train.values, bins)
        self._members = [(train.labels == label).nonzero()[:, 0] for label in range(problem.n_classes)]
        self._statistics = [self.columns.statistics(train.values[rows]) for rows in self._members]
        self._present = [self.columns.present(train.values[rows]) for rows in self._members]
        self._n_rows = len(train)
        showable = problem.unmasker.columns(train.available).sum(0)
        self._filled_share = (~train.values.isnan()).sum(0) / showable.clamp(min=1)

    def shares_of(self, cells: Tensor) -> Shares:
        """One component for each class and cell. A row whose cell [rows] is -1 joins at the first E-step."""
        codes = (cells[:, None] == torch.arange(int(cells.max()) + 1)).float()
        return [codes[rows] for rows in self._members]

    def fit(self, shares: Shares) -> Mixture:
        """EM from these shares, until they settle."""
        n_numbers = len(self.columns.numeric)
        numbers, levels = _Numbers(n_numbers), _Levels(self.columns.variable_of_level)
        for round_ in range(_MOST_ROUNDS):
            sums = torch.cat([share.T @ rows for share, rows in zip(shares, self._statistics, strict=True)])
            counts, squares, totals, tallies = sums.tensor_split([n_numbers, 2 * n_numbers, 3 * n_numbers], 1)
            # The priors need a few passes to find the background before any row moves.
            for _ in range(1 if round_ else 4):
                means, variances = numbers.update(counts, totals, squares)
                chances = levels.update(tallies)
            sizes = torch.stack([share.sum(0) for share in shares]) + _ROWS_BEHIND_WEIGHT
            class_sizes = torch.tensor([len(rows) + 0.5 for rows in self._members])
            weights = sizes / sizes.sum(1, keepdim=True) * (class_sizes / class_sizes.sum())[:, None]
            mixture = Mixture(self.columns, weights, means, variances, chances, self._filled_share)
            earlier, shares = shares, self._expected(mixture)
            moved = sum(float((new - old).abs().sum()) for new, old in zip(shares, earlier, strict=True))
            if moved < _SETTLED * self._n_rows:
                break
        return mixture

    def halved(self, mixture: Mixture, generator: torch.Generator) -> Shares:
        """Shares for twice the components: each is cut across the direction in which its rows vary most."""
        halves, n_numbers = [], len(self.columns.numeric)
        centres = mixture.feature_means.unflatten(0, mixture.weights.shape)
        for share, rows, present, centre in zip(
            self._expected(mixture), self._statistics, self._present, centres, strict=True
        ):
            features, direction = rows[:, 2 * n_numbers :], torch.randn(centre.shape, generator=generator)
            for _ in range(_POWER_ITERATIONS):
                along = share * (features @ direction.T - present @ (centre * direction).T)
                direction = torch.nn.functional.normalize(along.T @ features - along.T @ present * centre)
            halves.append(torch.cat([share * (along > 0), share * (along <= 0)], 1))
        return halves

    def _expected(self, mixture: Mixture) -> Shares:
        coefficients = mixture.coefficients.unflatten(0, mixture.weights.shape)
        shares = [
            torch.addmm(weights.log(), rows, own.T).softmax(1)
            for rows, own, weights in zip(self._statistics, coefficients, mixture.weights, strict=True)
        ]
        # Products with denormal numbers are many times slower.
        return [torch.threshold(share, 1e-8, 0.0) for share in shares]


def _pooled(totals: Tensor, counts: Tensor | int) -> Tensor:
    """`totals / counts` for each column (the last axis), drawn towards that ratio over all columns."""
    sizes = torch.as_tensor(counts).expand(totals.shape)
    overall = (totals.sum(-1, keepdim=True) + 0.1) / (sizes.sum(-1, keepdim=True) + 0.3)
    return (totals + _COMPONENTS_BEHIND_POOLING * overall) / (sizes + _COMPONENTS_BEHIND_POOLING)


class _Numbers:
    """The M-step for numbers. A component's own Gaussian has a normal-inverse-gamma prior around the background."""

    def __init__(self, n_numbers: int) -> None:
        self._own = torch.full((1, n_numbers), 0.3)
        self._reach = torch.ones(n_numbers)

    def update(self, counts: Tensor, totals: Tensor, squares: Tensor) -> tuple[Tensor, Tensor]:
        """Means and variances, from each component's weighted sums [components, numbers]."""
        if not counts.numel():
            return counts, counts
        own, shared = self._own, 1 + _LEAK - self._own
        centre = (shared * totals).sum(0) / ((shared * counts).sum(0) + _LEAK)
        offsets = totals - counts * centre
        scatter = (squares - centre * (totals + offsets)).clamp(min=0)
        unexplained = (scatter - own * offsets.square() / counts.clamp(min=1)).sum(0)
        variance = (unexplained + 1) / ((counts - own * counts.clamp(max=1)).sum(0) + 1)
        variance = variance.clamp(min=_SMALLEST_VARIANCE)

        prior_rows = variance / self._reach
        rows = prior_rows + counts
        shifts = offsets / rows
        prior_shape = _ROWS_BEHIND_VARIANCE / 2
        shape = prior_shape + counts / 2
        rate = prior_shape * variance + (scatter - offsets * shifts).clamp(min=0) / 2
        own_variance = (rate / shape).clamp(min=_SMALLEST_VARIANCE)
        log_odds = (
            shape.lgamma()
            - math.lgamma(prior_shape)
            + prior_shape * math.log(prior_shape)
            - shape * (shape * own_variance / variance).log()
            + (prior_rows / rows).log() / 2
            + scatter / (2 * variance)
        )
        prior = _pooled(own.expand_as(counts).sum(0), len(counts)).logit(1e-3)
        self._own = own = (log_odds + prior).clamp(-20, 20).sigmoid()
        self._reach = _pooled((own * (shifts.square() + own_variance / rows)).sum(0), own.sum(0)).clamp(min=0.02)
        spread = own_variance * (1 + 1 / rows) + (1 - own) * shifts.square()
        return centre + own * shifts, variance + own * (spread - variance)


class _Levels:
    """The M-step for levels. A component's own chances are either near the background or near certainty."""

    def __init__(self, variable_of_level: Tensor) -> None:
        self._variable = variable_of_level
        self._sizes = variable_of_level.bincount()
        # [explanations, components, columns]: the background, mild chances, sharp chances.
        self._posterior = torch.tensor([0.7, 0.15, 0.15])[:, None, None].expand(-1, 1, len(self._sizes))

    def update(self, tallies: Tensor) -> Tensor:
        """Chances, from each component's weighted counts [components, levels]."""
        if not tallies.numel():
            return tallies
        variable = self._variable
        background = ((self._posterior[0][:, variable] + _LEAK) * tallies).sum(0) + 0.1
        background = background / self._by_column(background)[variable]
        priors = torch.stack([_MILD * self._sizes[variable] * background, torch.full_like(background, _SHARP)])[:, None]
        before = self._by_column(priors)
        after = before + self._by_column(tallies)
        own = self._by_column((priors + tallies).lgamma() - priors.lgamma()) + before.lgamma() - after.lgamma()
        evidence = torch.cat([self._by_column(tallies * background.log())[None], own])
        prior = _pooled(self._posterior.expand_as(evidence).sum(1), len(tallies))
        self._posterior = (evidence + prior.log()[:, None]).softmax(0).clamp(min=1e-9)
        rivals = torch.cat([background.expand(1, *tallies.shape), (priors + tallies) / after[..., variable]])
        return (self._posterior[..., variable] * rivals).sum(0)

    def _by_column(self, per_level: Tensor) -> Tensor:
        totals = torch.zeros(len(self._sizes), *per_level.shape[:-1])
        return totals.index_add_(0, self._variable, per_level.movedim(-1, 0).contiguous()).movedim(0, -1)
