"""A rising, piecewise-linear map of each numeric column that z-scores alone would serve badly."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

LARGEST_SCORE = 6.0
TAIL = 0.002
"""The share of each tail that means and deviations ignore."""

_QUANTILES = 31
_FEWEST_DISTINCT = 21
_LEAST_LIKENESS = 0.93
_MOST_STEPS = 2
_STEP_HEIGHT = 1.5
_FEWEST_IN_WINDOW = 25
_ROWS_TO_FIT = 10_000
_CELLS_TO_SCAN = 1 << 22
_N_KNOTS = _QUANTILES + 2 + 2 * _MOST_STEPS


class Warp(nn.Module):
    """Most columns stay as they are. Two kinds are warped.

    A skewed column, or one with outliers, becomes its z-score plus the normal score of its rank: the rank spreads the
    crowded values, and the z-score keeps the tails apart. A column at one of whose values the class changes abruptly
    gains a step there, which a smooth network could otherwise only blur.
    """

    columns: Tensor
    knots: Tensor
    """[warped columns, knots], in the source's units."""
    heights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("columns", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("knots", torch.zeros(0, _N_KNOTS))
        self.register_buffer("heights", torch.zeros(0, _N_KNOTS))
        self.register_load_state_dict_pre_hook(_take_shapes)

    def fit(self, values: Tensor, labels: Tensor | None, numeric: Tensor) -> None:
        """`numeric` [columns] marks the columns that may be warped. Without `labels` none gains a step."""
        cells = values[:_ROWS_TO_FIT].numpy()
        classes = None if labels is None else labels[:_ROWS_TO_FIT].numpy()
        # On a very wide table the search for steps would cost more than the training.
        if classes is not None and cells.size * (classes.max() + 1) > _CELLS_TO_SCAN:
            classes = None
        maps = {column: _map_of(cells[:, column], classes) for column in numeric.nonzero()[:, 0].tolist()}
        found = {column: points for column, points in maps.items() if points is not None}
        points = torch.tensor(np.array(list(found.values())), dtype=torch.float32).view(-1, 2, _N_KNOTS)
        self.columns = torch.tensor(list(found), dtype=torch.int64)
        self.knots, self.heights = points[:, 0].contiguous(), points[:, 1].contiguous()

    def forward(self, values: Tensor) -> Tensor:
        """[..., columns]. NaN stays NaN."""
        return self._mapped(values, self.knots, self.heights)

    def inverse(self, warped: Tensor) -> Tensor:
        return self._mapped(warped, self.heights, self.knots)

    def _mapped(self, values: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        if not len(self.columns):
            return values
        rows = values.reshape(-1, values.shape[-1]).float()
        points = rows.T[self.columns].clamp(starts[:, :1], starts[:, -1:]).contiguous()
        segments = torch.searchsorted(starts[:, 1:-1].contiguous(), points)
        slopes = (ends.diff() / starts.diff()).nan_to_num(0.0, 0.0)
        mapped = ends.gather(1, segments) + (points - starts.gather(1, segments)) * slopes.gather(1, segments)
        return rows.index_copy(1, self.columns, mapped.T).view(values.shape)


def _take_shapes(warp: Warp, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """The state says how many columns are warped. One that is silent, as those of the first release are, warps none."""
    for name, own in list(warp.named_buffers()):
        stored = state.setdefault(prefix + name, own[:0])
        setattr(warp, name, own.new_empty(stored.shape))


def _map_of(cells: np.ndarray, classes: np.ndarray | None) -> np.ndarray | None:
    """[2, knots]: the knots and their heights, or None for a column that is fine as it is."""
    from scipy.special import ndtr, ndtri

    order = cells.argsort(kind="stable")[: np.count_nonzero(~np.isnan(cells))]
    ordered = cells[order].astype(np.float64)
    if np.count_nonzero(np.diff(ordered)) + 1 < _FEWEST_DISTINCT:
        return None
    shares = ndtr(np.linspace(ndtri(TAIL), ndtri(1 - TAIL), _QUANTILES))
    quantiles = np.interp(shares * (len(ordered) - 1), np.arange(len(ordered)), ordered)
    trimmed = ordered.clip(quantiles[0], quantiles[-1])
    centre, deviation = trimmed.mean(), trimmed.std()
    if not deviation > 0:
        return None

    def z_scores(points: np.ndarray) -> np.ndarray:
        return ((points - centre) / deviation).clip(-LARGEST_SCORE, LARGEST_SCORE)

    def normal_scores(points: np.ndarray) -> np.ndarray:
        ranks = ordered.searchsorted(points, "left") + ordered.searchsorted(points, "right")
        return ndtri((ranks / (2 * len(ordered))).clip(TAIL, 1 - TAIL))

    skewed = np.corrcoef(trimmed, normal_scores(trimmed))[0, 1] < _LEAST_LIKENESS
    steps = [] if classes is None else _abrupt_changes(ordered, classes[order])
    if not skewed and not steps:
        return None
    ends = centre + deviation * np.array([-LARGEST_SCORE, LARGEST_SCORE])
    knots = np.sort(np.resize(np.concatenate([quantiles, ends, np.ravel(steps)]), _N_KNOTS))
    heights = (z_scores(knots) + normal_scores(knots)) / 2 if skewed else z_scores(knots)
    for below, above in steps:
        heights += _STEP_HEIGHT * ((knots - below) / (above - below)).clip(0, 1)
    return np.stack([knots, heights])


def _abrupt_changes(ordered: np.ndarray, classes: np.ndarray) -> list[tuple[float, float]]:
    """Neighbouring values between which the classes of the rows just below and just above differ beyond chance."""
    window = max(_FEWEST_IN_WINDOW, len(ordered) // 100)
    places = np.flatnonzero(np.diff(ordered)) + 1
    places = places[(places >= window) & (places <= len(ordered) - window)]
    counts = np.zeros((len(ordered) + 1, classes.max() + 1), np.float32)
    counts[np.arange(1, len(counts)), classes] = 1
    counts = counts.cumsum(0)
    below, above = counts[places] - counts[places - window], counts[places + window] - counts[places]
    chi_squares = ((below - above) ** 2 / (below + above).clip(min=1)).sum(1)
    # Chance passes this about once in ten million tries.
    beyond_chance = chi_squares - 26 - 3 * ((below + above > 0).sum(1) - 1)
    steps: list[tuple[float, float]] = []
    while len(steps) < _MOST_STEPS and len(places) and beyond_chance.max() > 0:
        place = places[beyond_chance.argmax()]
        steps.append((ordered[place - 1], ordered[place]))
        beyond_chance[abs(places - place) <= window] = 0
    return steps
