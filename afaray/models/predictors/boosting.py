"""LightGBM on one thread, with a bound on its work, stored as text."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from afaray.problem import Problem
from afaray.problem.tracing import replaceable

_SETTINGS = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}
_SMALLEST = 1e-9


@dataclass(frozen=True, eq=False)
class Examples:
    values: Tensor
    """[rows, chosen columns] in the source's units; NaN where unseen."""
    labels: Tensor


@dataclass(frozen=True, eq=False)
class Boosted:
    """The outcome of a training."""

    model: np.ndarray
    """Compressed text, which `Forest` reads."""
    loss: float
    """On the validation rows."""
    gains: Tensor
    """[chosen columns]: the fall in training loss that each brought."""


def boost(
    problem: Problem,
    columns: Tensor,
    train: Examples,
    validation: Examples,
    generator: torch.Generator,
    *,
    rounds: int,
    rival: float = math.inf,
    **settings: Any,
) -> Boosted:
    """Boosted trees on the problem's `columns`, stopped early. `settings` are LightGBM's.

    The training is given up once its validation loss has no prospect of reaching `rival`.
    """
    import lightgbm  # slow to import

    binary = problem.n_classes == 2
    settings = {
        **_SETTINGS,
        **({"objective": "binary"} if binary else {"objective": "multiclass", "num_class": problem.n_classes}),
        "seed": int(torch.randint(2**31 - 1, (), generator=generator)),
        # A leaf that holds a rare class would otherwise leap, and the training diverge.
        "max_delta_step": 4.0,
        **settings,
    }
    categories = [place for place, column in enumerate(columns.tolist()) if len(problem.categories[column] or ()) > 2]
    rows = lightgbm.Dataset(train.values.numpy(), train.labels.numpy(), categorical_feature=categories)
    held_out = rows.create_valid(validation.values.numpy(), validation.labels.numpy())
    losses: list[float] = []
    review = _reviewer(losses, patience=round(1.5 / settings["learning_rate"]), rival=rival)
    booster = lightgbm.train(settings, rows, rounds, [held_out], callbacks=[review], keep_training_booster=True)
    best = int(np.argmin(losses)) + 1
    text = booster.model_to_string(num_iteration=best)
    gains = torch.tensor(booster.feature_importance("gain", best), dtype=torch.float32)
    return Boosted(np.frombuffer(zlib.compress(text.encode(), 1), np.uint8), min(losses), gains)


def _reviewer(losses: list[float], patience: int, rival: float) -> Callable[[Any], None]:
    from lightgbm.callback import EarlyStopException

    def review(progress: Any) -> None:
        losses.append(progress.evaluation_result_list[0][2])
        done, best = len(losses), min(losses)
        # Trees cost time at every later prediction, so those that gain next to nothing are not worth having.
        stalled = done > patience and best > 0.999 * min(losses[:-patience])
        # The later half of the rounds so far has gained some factor. All further ones will hardly gain its square.
        prospect = best * (best / max(min(losses[: done // 2 + 1]), _SMALLEST)) ** 2
        if stalled or (done >= 1.5 * patience and prospect > rival):
            raise EarlyStopException(done - 1, progress.evaluation_result_list)

    return review


class Forest:
    """Predicts with a stored model."""

    def __init__(self, model: np.ndarray) -> None:
        import lightgbm

        self.text = zlib.decompress(model.tobytes()).decode()
        self._booster = lightgbm.Booster(model_str=self.text)

    def log_probabilities(self, values: Tensor) -> Tensor:
        """[rows, classes] from `values` [rows, chosen columns]."""
        margins = self.margins(values)
        return (torch.cat([torch.zeros_like(margins), margins], 1) if margins.shape[1] == 1 else margins).log_softmax(1)

    @replaceable
    def margins(self, values: Tensor) -> Tensor:
        """[rows, classes], or of two classes [rows, 1] for the second."""
        cells = np.ascontiguousarray(values.numpy(), np.float32)
        # Episodes are scored step by step, and most steps change nothing that the trees read.
        as_bytes = cells.view(np.dtype((np.void, cells.shape[1] * cells.itemsize)))[:, 0]
        _, firsts, kinds = np.unique(as_bytes, return_index=True, return_inverse=True)
        margins = self._booster.predict(cells[firsts], raw_score=True, num_threads=1)[kinds]
        return torch.tensor(margins[:, None] if margins.ndim == 1 else margins, dtype=torch.float32)
