"""The distribution of a row's columns given a decoder's outputs."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.models.encoding import Encoder
from afaray.problem import Problem

_SMALLEST_DEVIATION = 0.1
_SMALLEST_FREQUENCY = 1e-4
_MOST_DISCRETE_VALUES = 20
_LOGISTIC_DEVIATION = math.pi / math.sqrt(3)
# A score that stands for infinity, which would make gradients NaN.
_FAR = 1e4
# Exponents below minus this change nothing, and are slow to compute with.
_NEGLIGIBLE = 20.0
# Makes an output of 0 mean a deviation of 1, the column's own.
_DEVIATION_SHIFT = math.log(math.expm1(1 - _SMALLEST_DEVIATION))


class ColumnLikelihood(nn.Module):
    """Independent columns: a Gaussian for each standardised number and a softmax for each category.

    A number with few distinct training values (a flag, a grade) is a logistic variable rounded to the nearest of them.
    Outputs of 0 give each column its training mean and deviation, or its training frequencies. A drawn number stays
    within the training range.
    """

    support: Tensor
    """[numbers, values]: a discrete column's values in rising order, the last repeated; or the lowest and highest."""
    is_discrete: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.encoder = Encoder(problem)
        sizes = torch.tensor([len(levels) if levels else 1 for levels in problem.categories])
        first_score = sizes.cumsum(0) - sizes
        is_category = self.encoder.is_category[first_score]
        self._numbers, self._categories = (~is_category).nonzero()[:, 0], is_category.nonzero()[:, 0]
        self._number_scores = first_score[self._numbers]
        # Categories are padded to the same number of levels, so that one softmax serves them all.
        levels = torch.arange(int(sizes.max()))
        self._is_level = levels < sizes[self._categories, None]
        self._level_scores = first_score[self._categories, None] + levels * self._is_level
        self._widths = [len(self._numbers), len(self._numbers), int(self._is_level.sum())]
        self._level_outputs = self._is_level.flatten().cumsum(0).view_as(self._is_level) - 1
        self.n_outputs = sum(self._widths)
        self.register_buffer("support", torch.zeros(len(self._numbers), _MOST_DISCRETE_VALUES))
        self.register_buffer("is_discrete", torch.zeros(len(self._numbers), dtype=torch.bool))

    def fit(self, values: Tensor) -> None:
        """Learn each column's scale and range from training `values`, NaN where they may not be seen."""
        self.encoder.fit(values)
        for place, column in enumerate(self._numbers):
            distinct = values[:, column][values[:, column].isfinite()].unique()
            if len(distinct):
                self.is_discrete[place] = len(distinct) <= _MOST_DISCRETE_VALUES
                kept = distinct[:_MOST_DISCRETE_VALUES] if self.is_discrete[place] else distinct[:1]
                self.support[place] = distinct[-1]
                self.support[place, : len(kept)] = kept

    def loss(self, outputs: Tensor, values: Tensor, scores: Tensor) -> Tensor:
        """[rows]: minus the log-likelihood, up to a constant, of the `values` that are not NaN and their `scores`."""
        means, deviations, logits = self._distributions(outputs)
        errors = (scores[:, self._number_scores] - means) / deviations
        # A constant column would reward the decoder for nothing but shrinking its deviation.
        counted = ~values[:, self._numbers].isnan() & (self.encoder.inverse_scale[self._number_scores] > 0)
        loss = ((errors.square() / 2 + deviations.log()) * (counted & ~self.is_discrete)).sum(1)
        if self.is_discrete.any():
            loss = loss + (self._discrete_losses(means, deviations, values) * counted[:, self.is_discrete]).sum(1)
        if not len(self._categories):
            return loss
        levels = values[:, self._categories]
        of_truth = logits.log_softmax(-1).gather(2, levels.nan_to_num(0.0).long()[..., None])[..., 0]
        return loss - (of_truth * ~levels.isnan()).sum(1)

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        """[..., columns] in the source's units, from standard normal `noise` that broadcasts to that shape."""
        means, deviations, logits = self._distributions(outputs)
        inverse_scale = self.encoder.inverse_scale[self._number_scores]
        scale = inverse_scale.reciprocal().where(inverse_scale > 0, 0.0)
        errors = noise[..., self._numbers]
        errors = errors.where(~self.is_discrete, torch.special.ndtr(errors).logit(1e-6) / _LOGISTIC_DEVIATION)
        values = outputs.new_zeros(*outputs.shape[:-1], noise.shape[-1])
        values[..., self._numbers] = self.encoder.centre[self._number_scores] + scale * (means + deviations * errors)
        numbers = self.encoder.warp.inverse(values)[..., self._numbers].clamp(self.support[:, 0], self.support[:, -1])
        if self.is_discrete.any():
            discrete = numbers[..., self.is_discrete]
            rounded = self.support[self.is_discrete].gather(1, self._nearest(discrete.flatten(0, -2)))
            numbers[..., self.is_discrete] = rounded.T.reshape(discrete.shape)
        values[..., self._numbers] = numbers
        if len(self._categories):
            passed = logits.softmax(-1).cumsum(-1) < torch.special.ndtr(noise[..., self._categories, None])
            values[..., self._categories] = passed.sum(-1).minimum(self._is_level.sum(1) - 1).float()
        return values

    def _distributions(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Means and deviations [..., numbers], and logits [..., categories, levels]."""
        means, spreads, logits = outputs.split(self._widths, -1)
        deviations = _SMALLEST_DEVIATION + functional.softplus(spreads + _DEVIATION_SHIFT)
        frequencies = (self.encoder.centre[self._level_scores] + _SMALLEST_FREQUENCY) * self._is_level
        return means, deviations, logits[..., self._level_outputs] + frequencies.log()

    def _nearest(self, numbers: Tensor) -> Tensor:
        """[discrete columns, rows]: the places in `support` nearest to `numbers` [rows, discrete columns]."""
        support = self.support[self.is_discrete]
        within_range = numbers.clamp(support[:, 0], support[:, -1]).T.contiguous()
        return torch.searchsorted(_midpoints(support), within_range)

    def _discrete_losses(self, means: Tensor, deviations: Tensor, values: Tensor) -> Tensor:
        """[rows, discrete columns]: minus the log of the mass that rounds to each value."""
        support, scores = self.support[self.is_discrete], self._number_scores[self.is_discrete, None]
        edges = (_midpoints(support) - self.encoder.centre[scores]) * self.encoder.inverse_scale[scores]
        edges = edges.where(support[:, :-1] < support[:, -1:], _FAR)
        edges = functional.pad(functional.pad(edges, (1, 0), value=-_FAR), (0, 1), value=_FAR)
        places = self._nearest(values[:, self._numbers[self.is_discrete]].nan_to_num(0.0))
        lower, upper = edges.gather(1, places).T, edges.gather(1, places + 1).T
        means, slopes = means[:, self.is_discrete], _LOGISTIC_DEVIATION / deviations[:, self.is_discrete]
        # sigmoid(b) - sigmoid(a) is sigmoid(b) sigmoid(-a) (1 - exp(a - b)), whose logarithm never underflows.
        tails = _softplus(slopes * (means - upper)) + _softplus(slopes * (lower - means))
        return tails - (-torch.expm1((slopes * (lower - upper)).clamp(-_NEGLIGIBLE, -1e-6))).log()


def _midpoints(support: Tensor) -> Tensor:
    return (support[:, 1:] + support[:, :-1]) / 2


def _softplus(logits: Tensor) -> Tensor:
    return functional.softplus(logits.clamp(min=-_NEGLIGIBLE))
