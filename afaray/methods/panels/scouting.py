"""Quick estimates, from the training rows alone, of how well a set of actions predicts and of what it lacks."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from afaray.methods.contexts import TrainingContext
from afaray.methods.memo import fingerprint
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.learners import Boosting, Sample, fit_linear, linear_logits
from afaray.models.predictors.boosting import trees_per_round
from afaray.problem import Problem, Rows

TREES, LINEAR = "trees", "linear"
_FOLDS = 3
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS = 800, 3000, 20_000
_ROWS_TIMES_CLASSES = 10_000
_MINORITY_ROWS = 150
_MOST_CELLS = 8_000_000
_QUICK_TREES = {"learning_rate": 0.3, "num_leaves": 16, "min_data_in_leaf": 15, "lambda_l2": 2.0, "max_bin": 127}
_STRIDE, _MOST_STRIDES = 5, 6
_LEAST_PENALTY, _PENALTY_PER_INPUT, _ITERATIONS = 2.0, 0.06, 20
_WORK_FOR_IMPORTANCE = 1_000_000
_MOST_INPUTS_TO_PROJECT_OUT = 96
_ROWS_PER_CELL, _MOST_CUTS = 40, 4


@dataclass(frozen=True, eq=False)
class Trial:
    """How a set of actions did on held-out rows."""

    logits: Tensor
    losses: Tensor
    """[rows], by the better learner."""
    by_learner: dict[str, float]

    @property
    def loss(self) -> float:
        return min(self.by_learner.values())

    def gain_over(self, other: "Trial", errors: float = 0.0) -> float:
        """Less so many standard errors."""
        gains = other.losses - self.losses
        return float(gains.mean() - errors * gains.std(correction=0) / math.sqrt(len(gains)))


class Scout:
    """Cross-validates on a sample of the training rows. A unit's rows, and a row's copies, share a fold."""

    def __init__(self, context: TrainingContext) -> None:
        problem, train, generator = context.problem, context.train, context.generator
        coding = Coding.of(problem, train.values)
        self.problem, self.coding, self._task = problem, coding, problem.task
        self.usable = problem.unmasker.count(~train.values.isnan()).any(0)
        n_fitted = _rows_to_fit(problem, train)
        rows = train.take(torch.randperm(len(train), generator=generator)[: _FOLDS * n_fitted])
        units = (rows.positions if rows.units is None else rows.units).unique(return_inverse=True)[1]
        fold_of = _dealt(units, self._task.strata(rows.labels), generator)
        self._sample = Sample(rows.values, coding.inputs(rows.values), rows.labels)
        self._folds: list[tuple[Tensor, Tensor]] = []
        for fold in fold_of.unique():
            fitted, held = (fold_of != fold).nonzero()[:n_fitted, 0], (fold_of == fold).nonzero()[:, 0]
            if sum(len(earlier) for _, earlier in self._folds) < 1.5 * n_fitted:
                self._folds.append((fitted if len(fitted) else held, held))
        self._held = self._sample.take(torch.cat([held for _, held in self._folds]))
        self._action_of_input = problem.unmasker.action_of_column[coding.column_of_input]
        self._memo = context.memo
        self._key = fingerprint(*vars(self._sample).values(), *(rows for fold in self._folds for rows in fold))

    def trial(self, actions: Sequence[int], learners: Sequence[str] = (TREES, LINEAR)) -> Trial:
        answers = {
            learner: self._recall((frozenset(actions), learner), partial(self._answer, actions, learner))
            for learner in learners
        }
        losses = {learner: self._task.loss(logits, self._held.labels) for learner, logits in answers.items()}
        means = {learner: float(each.mean()) for learner, each in losses.items()}
        best = min(means, key=means.__getitem__)
        return Trial(answers[best], losses[best], means)

    def promise(self, actions: Sequence[int], trial: Trial) -> tuple[Tensor, Tensor]:
        """[actions] twice: score tests of what each would add to `actions`, alone and together with their values."""
        inputs, labels, shown = self._held.inputs, self._held.labels, self._shown(actions)[self._action_of_input]
        # Only the part of an input that those in hand do not predict can add anything.
        basis = torch.cat([torch.ones(len(inputs), 1), inputs[:, shown][:, :_MOST_INPUTS_TO_PROJECT_OUT]], 1)
        gram = (basis.T @ basis).double()
        gram += torch.diag(1 + 1e-4 * gram.diag())
        news = inputs - basis @ torch.linalg.solve(gram, (basis.T @ inputs).double()).float()
        (slopes, curvatures), squares = self._task.derivatives(trial.logits, labels), news.square()

        def within_cells(cells: Tensor) -> Tensor:
            scores = torch.zeros(inputs.shape[1])
            for cell in cells.unique():
                rows = cells == cell
                sizes = torch.cat([slopes[rows].square(), curvatures[rows]], 1).T @ squares[rows]
                by_chance, curvature = sizes.chunk(2)
                scores += (((slopes[rows].T @ news[rows]).square() - by_chance) / (curvature + 1)).sum(0)
            return self._by_action(scores, self._action_of_input)

        n_cuts = min(_MOST_CUTS, max(1, int(math.log2(len(inputs) / _ROWS_PER_CELL))))
        cells = torch.zeros(len(labels), dtype=torch.int64)
        alone = within_cells(cells)
        for action in actions[:n_cuts]:
            if len(own := (self._action_of_input == action).nonzero()):
                cut = inputs[:, int(own[0])]
                cells = 2 * cells + (cut > cut.mean())
        return alone, within_cells(cells) if actions else alone

    @cached_property
    def importance(self) -> Tensor:
        """[actions]: what deep trees on all columns gain from each. They find columns that tell only together."""
        return self._recall("importance", self._gains_of_deep_trees)

    def _recall(self, name: Hashable, compute: Callable[[], Tensor]) -> Tensor:
        return self._memo.recall((self._key, name), lambda: {"answer": compute()})["answer"]

    def _gains_of_deep_trees(self) -> Tensor:
        problem, fitted = self.problem, self._folds[0][0]
        n_outputs = trees_per_round(self._task)
        alone = torch.cat([self.promise((), self.trial(()))[0], torch.tensor([torch.inf])])
        n_columns = max(32, _WORK_FOR_IMPORTANCE // (len(fitted) * n_outputs))
        columns = alone[problem.unmasker.action_of_column].argsort(descending=True, stable=True)[:n_columns]
        sample = Sample(self._sample.values[:, columns], self._sample.labels, self._sample.labels)
        recipe = _QUICK_TREES | {"learning_rate": 0.15, "max_bin": 31, "feature_fraction": 0.7}
        trees = Boosting(
            sample.take(fitted), sample.take(fitted[:1]), self.coding.levels[columns], self._task, 0, **recipe
        )
        trees.grow(max(6, 30 // n_outputs))
        gains = torch.tensor(trees.booster.feature_importance("gain"), dtype=torch.float32)
        return self._by_action(gains, problem.unmasker.action_of_column[columns])

    def unlike(self, merits: Tensor, among: Tensor, count: int) -> list[int]:
        """So many of the best actions, where one that correlates with an earlier one counts for less."""
        leaders = torch.tensor(top(merits, among, 4 * count))
        sums = self._held.inputs @ (self._action_of_input[:, None] == leaders).float()
        sums = torch.nn.functional.normalize(sums - sums.mean(0), dim=0)
        merits, likeness = merits[leaders] - merits[leaders].min().clamp(max=0), (sums.T @ sums).square()
        overlap, chosen = torch.zeros(len(leaders)), list[int]()
        for _ in range(min(count, len(leaders))):
            scores = merits * (1 - overlap)
            scores[chosen] = -torch.inf
            chosen.append(int(scores.argmax()))
            overlap = overlap.maximum(likeness[chosen[-1]])
        return leaders[chosen].tolist()

    def _by_action(self, amounts: Tensor, owners: Tensor) -> Tensor:
        return torch.zeros(self.problem.n_actions + 1).index_add(0, owners, amounts)[:-1]

    def _shown(self, actions: Sequence[int]) -> Tensor:
        """[actions + 1]: the last place stands for the known columns."""
        shown = torch.zeros(self.problem.n_actions + 1, dtype=torch.bool)
        shown[[*actions, -1]] = True
        return shown

    def _answer(self, actions: Sequence[int], learner: str) -> Tensor:
        shown, task = self._shown(actions), self._task
        columns, whole = shown[self.problem.unmasker.action_of_column], self._sample
        sample = Sample(whole.values[:, columns], whole.inputs[:, shown[self._action_of_input]], whole.labels)
        folds = [(sample.take(fitted), sample.take(held)) for fitted, held in self._folds]
        if learner == TREES and columns.any():
            levels = self.coding.levels[columns]
            return self._boosted([Boosting(fitted, held, levels, task, 0, **_QUICK_TREES) for fitted, held in folds])
        penalty = max(_LEAST_PENALTY, sample.inputs.shape[1] * _PENALTY_PER_INPUT)
        fits = [(fit_linear(fitted, task, penalty, _ITERATIONS), held) for fitted, held in folds]
        return torch.cat([linear_logits(task, coefficients, held.inputs) for coefficients, held in fits])

    def _boosted(self, folds: list[Boosting]) -> Tensor:
        best, best_loss = torch.empty(0), math.inf
        for _ in range(_MOST_STRIDES):
            logits = torch.cat([fold.grow(_STRIDE) for fold in folds])
            loss, last_loss = float(self._task.loss(logits, self._held.labels).mean()), best_loss
            if loss < best_loss:
                best, best_loss = logits, loss
            if loss > 0.985 * last_loss:
                break
        return best


def _rows_to_fit(problem: Problem, train: Rows) -> int:
    """Fewer with many classes, whose trees are slow; more where one class leaves few rows to the others."""
    usual = min(_USUAL_ROWS, max(_FEWEST_ROWS, _ROWS_TIMES_CLASSES // problem.task.n_outputs))
    minority = 1 - int(problem.task.strata(train.labels).bincount().max()) / (len(train) + 1)
    wanted = min(_MOST_ROWS, max(usual, round(_MINORITY_ROWS / minority)))
    return min(wanted, max(_FEWEST_ROWS, _MOST_CELLS // (_FOLDS * len(problem.columns))))


def _dealt(units: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
    """Each row's fold. Units are dealt in turn, class after class."""
    label_of = torch.zeros(int(units.max()) + 1, dtype=torch.int64).scatter_reduce(0, units, labels, "amax")
    shuffled = torch.randperm(len(label_of), generator=generator)
    return shuffled[label_of[shuffled].argsort(stable=True)].argsort()[units] % _FOLDS


def top(scores: Tensor, among: Tensor, count: int) -> list[int]:
    ranked = scores.where(among, -torch.inf).argsort(descending=True, stable=True)
    return ranked[: min(count, int(among.sum()))].tolist()
