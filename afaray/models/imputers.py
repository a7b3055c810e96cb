"""Imputation by chained equations: each input is regressed on others, in turn and for several rounds.

Linear regressions give ICE (van Buuren 2007), and random forests MissForest (Stekhoven and Bühlmann 2012).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from afaray.models.decoding import filled, present
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded
from afaray.models.threads import one_thread
from afaray.models.trees import Trees
from afaray.problem import Problem

PREDICTORS = 32
"""Each regression reads this many inputs, the most correlated, so the work grows only linearly with the columns."""
_MOST_ROWS = 4096
_CORRELATIONS_PER_PASS = 1 << 23
_TREES = 16
_ROWS_PER_TREE = 512


class ChainedImputer(ABC):
    """Fills a row from its own seen values alone. It works on the encoder's scores, starting from their means."""

    rounds: ClassVar[int]
    """Fixed, because a test of convergence over a batch would let its rows affect each other."""

    def __init__(self, problem: Problem, state: Mapping[str, Any]) -> None:
        """`state` is what `fit` returned."""
        self._encoder = loaded(Encoder(problem), state["encoder"])
        self._predictors, self._ranges = state["predictors"], state["ranges"]
        self._regressions = state["regressions"]

    @classmethod
    def fit(cls, problem: Problem, values: Tensor, generator: torch.Generator) -> dict[str, Any]:
        """Learn from training `values` [rows, columns], NaN where they may not be seen."""
        encoder = Encoder(problem).fit(values)
        values = values[torch.randperm(len(values), generator=generator)[:_MOST_ROWS]]
        scores, seen = encoder.scores(values), present(encoder, values).numpy()
        predictors, table = _most_correlated(scores, encoder.column_of_score), _padded(scores)
        ranges = np.stack([table.min(0), table.max(0)], 1)
        seeds = torch.randint(2**31, (encoder.n_scores,), generator=generator).tolist()

        def one_round() -> Iterator[Any]:
            for target, known in enumerate(seen.T):
                inputs = table[:, predictors[target]]
                # With under two values to learn from, the target is 0 in every row, and so is the regression.
                rows = known if known.sum() > 1 else slice(None)
                estimator = cls._estimator(seeds[target], len(inputs[rows])).fit(inputs[rows], table[rows, target])
                if not known.all():
                    table[~known, target] = estimator.predict(inputs[~known]).clip(*ranges[target])
                yield estimator

        with one_thread():
            # Complete rows would give the same regressions in every round.
            for _ in range(1 if seen.all() else 2):
                regressions = cls._arrays(one_round())
        return {"encoder": encoder.state_dict(), "predictors": predictors, "ranges": ranges, "regressions": regressions}

    def fill(self, values: Tensor) -> Tensor:
        """`values` [rows, columns] with an estimate, in the source's units, in place of each NaN."""
        table, holes = _padded(self._encoder.scores(values)), ~present(self._encoder, values).numpy()
        gaps = [(int(target), np.flatnonzero(holes[:, target])) for target in np.flatnonzero(holes.any(0))]
        for _ in range(self.rounds):
            for target, rows in gaps:
                inputs = table[rows[:, None], self._predictors[target]]
                table[rows, target] = self._predict(target, inputs).clip(*self._ranges[target])
        return filled(self._encoder, values, torch.as_tensor(table[:, :-1]))

    @staticmethod
    @abstractmethod
    def _estimator(seed: int, n_rows: int) -> Any:
        """An unfitted regression of scikit-learn's."""

    @staticmethod
    @abstractmethod
    def _arrays(estimators: Iterator[Any]) -> dict[str, np.ndarray]:
        """All that `_predict` needs of the fitted regressions, one for each score."""

    @abstractmethod
    def _predict(self, target: int, inputs: np.ndarray) -> np.ndarray:
        """[rows] from `inputs` [rows, predictors]."""


class Ice(ChainedImputer):
    rounds = 10

    @staticmethod
    def _estimator(seed: int, n_rows: int) -> Any:
        from sklearn.linear_model import BayesianRidge

        return BayesianRidge()

    @staticmethod
    def _arrays(estimators: Iterator[Any]) -> dict[str, np.ndarray]:
        weights, biases = zip(*((line.coef_, line.intercept_) for line in estimators), strict=True)
        return {"weights": np.array(weights), "biases": np.array(biases)}

    def _predict(self, target: int, inputs: np.ndarray) -> np.ndarray:
        return (inputs * self._regressions["weights"][target]).sum(1) + self._regressions["biases"][target]


class MissForest(ChainedImputer):
    rounds = 4

    @staticmethod
    def _estimator(seed: int, n_rows: int) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(
            _TREES, min_samples_leaf=5, max_features="sqrt", max_samples=min(n_rows, _ROWS_PER_TREE), random_state=seed
        )

    @staticmethod
    def _arrays(estimators: Iterator[Any]) -> dict[str, np.ndarray]:
        return vars(Trees.of(tree for forest in estimators for tree in forest))

    def _predict(self, target: int, inputs: np.ndarray) -> np.ndarray:
        return Trees(**self._regressions).predict(inputs, slice(target * _TREES, (target + 1) * _TREES))[:, 0]


def _padded(scores: Tensor) -> np.ndarray:
    """`scores` and a last column of zeros, which stands in where there are too few predictors."""
    return functional.pad(scores, (0, 1)).numpy()


def _most_correlated(scores: Tensor, column_of_score: Tensor) -> np.ndarray:
    """[scores, predictors]: for each score those of other columns that correlate with it most."""
    n_scores = scores.shape[1]
    unit, chosen = functional.normalize(scores - scores.mean(0), dim=0), []
    for targets in torch.arange(n_scores).split(max(1, _CORRELATIONS_PER_PASS // n_scores)):
        strengths = (unit[:, targets].T @ unit).abs_()
        strengths.masked_fill_(column_of_score[targets, None] == column_of_score, -1)
        best, places = strengths.topk(min(PREDICTORS, max(1, n_scores - 1)))
        chosen.append(places.where(best >= 0, n_scores))
    return torch.cat(chosen).numpy()
