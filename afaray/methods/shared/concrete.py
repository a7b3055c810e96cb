"""The concrete relaxation of a choice (Maddison et al. 2017), which GDFS and the supervised CAE train through."""

import torch
from torch import Tensor

from afaray.models.noise import row_noise


def concrete(logits: Tensor, temperature: float, generator: torch.Generator, most: int | None = None) -> Tensor:
    """A soft one-hot draw along the last axis, which becomes a draw from the softmax as `temperature` falls to 0.

    With `most`, only that many of the largest shares are kept, so that what reads the draw can skip the others.
    """

    def minus_gumbel(count: int) -> Tensor:
        return torch.rand(count, generator=generator).clamp_(min=torch.finfo(torch.float32).tiny).log_().neg_().log_()

    perturbed = logits - row_noise(minus_gumbel, logits.shape)
    if most is None or most >= logits.shape[-1]:
        return _softmax(perturbed / temperature)
    largest, places = perturbed.topk(most, sorted=False)
    return torch.zeros_like(perturbed).scatter_(-1, places, _softmax(largest / temperature))


def _softmax(relaxed: Tensor) -> Tensor:
    # Shares that would be denormal numbers, which are very slow to compute with, become 0.
    return relaxed.where(relaxed > relaxed.detach().amax(-1, keepdim=True) - 30, -torch.inf).softmax(-1)


def cooled(first: float, last: float, progress: float) -> float:
    """The temperature on a geometric path from `first` to `last`, at `progress` from 0 to 1."""
    return first * (last / first) ** progress
