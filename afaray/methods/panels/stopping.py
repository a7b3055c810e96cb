"""When to stop along a route: backward induction on held-out rows, with a row's doubt as its state."""

import torch
from torch import Tensor

from afaray.problem import Prices

_LEAST_DOUBT = 1e-4
_KNOTS = 48
_BANDWIDTH = 0.4
_PRIOR_ROWS = 5


class Stopping:
    """From each row's `doubts` (the loss that it expects) and `costs` so far at each stage, both [rows, stages].

    A calibrated model's doubt falls as its loss does, and is far less noisy. Money is in mean prices.
    """

    def __init__(self, doubts: Tensor, costs: Tensor, rate: float) -> None:
        """`rate` is the loss that a mean price is worth."""
        doubts, self._rate = doubts.clamp(min=_LEAST_DOUBT), rate
        self._knots = torch.linspace(float(doubts.min().log()), float(doubts.max().log()) + 0.01, _KNOTS)
        # [stages, knots]: the loss and further costs to expect after going on, over the present doubt.
        self._ratios = torch.full((doubts.shape[1], _KNOTS), torch.inf)
        to_go, self.ends = doubts[:, -1], torch.full((len(doubts),), doubts.shape[1] - 1)
        for stage in reversed(range(doubts.shape[1] - 1)):
            now, price = doubts[:, stage], costs[:, stage + 1] - costs[:, stage]
            nearness = (-(((self._knots[:, None] - now.log()) / _BANDWIDTH) ** 2) / 2).exp()
            prior = _PRIOR_ROWS * self._knots.exp()
            self._ratios[stage] = (nearness @ to_go + prior * to_go.sum() / now.sum()) / (nearness @ now + prior)
            going = self.goes_on(torch.full_like(self.ends, stage), now, price)
            to_go, self.ends = (to_go + rate * price).where(going, now), self.ends.where(going, stage)

    def goes_on(self, stages: Tensor, doubts: Tensor, prices: Tensor) -> Tensor:
        """[rows] bool: whether the next stage is worth its price."""
        doubts, knots = doubts.clamp(min=_LEAST_DOUBT), self._knots
        places = ((doubts.log() - knots[0]) / (knots[1] - knots[0])).clamp(0, _KNOTS - 1.001)
        stages, below = stages.clamp(max=len(self._ratios) - 1), places.long()
        ratios = self._ratios[stages, below].lerp(self._ratios[stages, below + 1], places - below)
        return doubts * (1 - ratios) > self._rate * prices


def rate_of(alpha: float, prices: Prices) -> float:
    """In float32, whose rounding hides that of a change of currency."""
    return float(torch.tensor(alpha * prices.mean, dtype=torch.float32))


def harmless_rate(doubts: Tensor, costs: Tensor, tolerance: float) -> float | None:
    """The highest rate at which stopping early raises the expected loss by at most the share `tolerance`."""
    at_end = float(doubts[:, -1].mean())
    for halvings in range(32):
        rate = float(doubts[:, 0].mean()) * 0.7**halvings
        if float(doubts.gather(1, Stopping(doubts, costs, rate).ends[:, None]).mean()) <= (1 + tolerance) * at_end:
            return rate
    return None
