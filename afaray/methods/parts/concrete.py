"""The concrete relaxation of a choice (Maddison et al. 2017), which GDFS and the supervised CAE train through."""

import torch
from torch import Tensor


def concrete(logits: Tensor, temperature: float, generator: torch.Generator) -> Tensor:
    """A soft one-hot draw along the last axis, which becomes a draw from the softmax as `temperature` falls to 0."""
    uniform = torch.rand(logits.shape, generator=generator).clamp_(min=torch.finfo(torch.float32).tiny)
    relaxed = (logits - uniform.log_().neg_().log_()) / temperature
    # Shares that would be denormal numbers, which are very slow to compute with, become 0.
    return relaxed.where(relaxed > relaxed.detach().amax(-1, keepdim=True) - 30, -torch.inf).softmax(-1)


def cooled(first: float, last: float, progress: float) -> float:
    """The temperature on a geometric path from `first` to `last`, at `progress` from 0 to 1."""
    return first * (last / first) ** progress
