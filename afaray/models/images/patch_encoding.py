"""From a photograph's patches to network inputs."""

from dataclasses import replace

import torch
from torch import Tensor

from afaray.models.encoding import Encoder
from afaray.models.images.patch_book import book_of
from afaray.problem import Problem, Unmasker

_COMPONENTS = 64
_PATCHES_TO_FIT = 50_000
_PICTURES_PER_PASS = 256


class PatchEncoder(Encoder):
    """A patch's scores are the principal components of its code. The inputs are their mean over the bought patches.

    So what is learnt of a patch holds wherever it lies, and a soft mask still has a gradient.
    """

    origin: Tensor
    axes: Tensor

    def __init__(self, problem: Problem) -> None:
        assert problem.image is not None
        book, n_actions = book_of(problem), problem.n_actions
        size = min(_COMPONENTS, book.width)
        unmasker = Unmasker(
            [range(size * action, size * (action + 1)) for action in range(n_actions)], size * n_actions
        )
        super().__init__(replace(problem, categories=(None,) * (size * n_actions), unmasker=unmasker))
        self.n_inputs = size + 1 + n_actions
        self._book, self._image = book, problem.image
        self.register_buffer("origin", torch.zeros(book.width))
        self.register_buffer("axes", torch.zeros(book.width, size))

    def fit(self, values: Tensor, labels: Tensor | None = None) -> "PatchEncoder":
        numbers = self._numbers(values)
        numbers = numbers[~numbers.isnan()]
        codes = self._book.codes(numbers[:: len(numbers) // _PATCHES_TO_FIT + 1]).double()
        if len(codes) > 1:
            deviations = codes.std(0)
            scale = (1 / (deviations + 0.1 * deviations.mean())).nan_to_num(posinf=0.0)
            variances, axes = torch.linalg.eigh((codes * scale).T.cov())
            size = self.axes.shape[1]
            self.origin.copy_(codes.mean(0))
            self.axes.copy_(scale[:, None] * axes[:, -size:] / variances[-size:].mean().clamp(min=1e-12).sqrt())
        return self

    def scores(self, values: Tensor) -> Tensor:
        """[rows, scores] from pixels, or from the patches' numbers (see `numbered`). NaN marks what is unseen."""
        numbers = self._numbers(values)
        scores = torch.zeros(*numbers.shape, self.axes.shape[1])
        for part, result in zip(numbers.split(_PICTURES_PER_PASS), scores.split(_PICTURES_PER_PASS), strict=True):
            seen = ~part.isnan()
            result[seen] = (self._book.codes(part[seen]) - self.origin) @ self.axes
        return scores.flatten(1)

    def by_action(self, scores: Tensor) -> Tensor:
        """[..., actions, components]"""
        return scores.unflatten(-1, (self.n_actions, -1))

    def masked(self, scores: Tensor, bought: Tensor) -> Tensor:
        weights = bought.to(scores.dtype)
        return self.pooled(self.sums(scores, weights), weights)

    def sums(self, scores: Tensor, weights: Tensor) -> Tensor:
        """[..., components]"""
        return torch.einsum("...ac,...a->...c", self.by_action(scores), weights)

    def pooled(self, sums: Tensor, weights: Tensor) -> Tensor:
        """[..., inputs] from the `sums` of the scores of the patches that `weights` [..., actions] marks."""
        weights = weights.expand(*sums.shape[:-1], -1)
        count = weights.sum(-1, keepdim=True)
        # Scaled so that where the patches lie does not drown what they show as their number grows.
        return torch.cat([sums / count.clamp(min=1), (count + 1).rsqrt() * 2, weights / count.clamp(min=1)], -1)

    def _numbers(self, values: Tensor) -> Tensor:
        if values.shape[1] == self.n_actions:
            return values
        return self._book.numbers(values, ~self._image.by_patch(values)[..., 0, 0, 0].flatten(1).isnan())
