"""The classifier of one set of columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import TrainingContext
from afaray.methods.memo import Memo, fingerprint
from afaray.methods.panels.bumps import bump_inputs, bumps_of_each_width
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.learners import (
    LOWEST_LOGIT,
    MANY_INPUTS,
    Boosting,
    Sample,
    fit_linear,
    linear_logits,
    mean_loss,
)
from afaray.methods.panels.network import BATCH, fit_network, jittered, network_logits
from afaray.methods.panels.pooling import finished, fit_finish, pool_weights
from afaray.methods.state import State
from afaray.models.predictors.boosting import Forest
from afaray.models.predictors.spread import fit_error_trees
from afaray.problem import Problem, Rows
from afaray.problem.task import Task
from afaray.problem.tracing import by_group

Member = tuple[State, Tensor]
"""A fitted model, and its logits for the validation rows."""

_MOST_ROWS, _MOST_LINEAR_ROWS, _MOST_VALIDATION_ROWS = 100_000, 20_000, 10_000
_PENALTIES = (100.0, 20.0, 4.0, 0.8, 0.15, 0.03)
SHALLOW = {"num_leaves": 5, "min_data_in_leaf": 10, "lambda_l2": 2.0}
DEEP = {"num_leaves": 31, "min_data_in_leaf": 10, "lambda_l2": 1.0}
_MOST_ROUNDS = 400
_COLUMNS_PER_SPLIT = 24
_WIDTH, _JITTER, _DECAY = 64, 0.07, 0.1
_MOST_KERNEL_ROWS, _KERNEL_PENALTIES = 6000, (1.0, 0.15, 0.02, 0.003)
_STAND_INS = 16
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Lesson:
    """The training and validation rows of some columns, and the models that can be fitted to them."""

    coding: Coding
    train: Sample
    validation: Sample
    problem: Problem
    seed: int
    memo: Memo = field(default_factory=Memo)

    @staticmethod
    def of(context: TrainingContext, coding: Coding, columns: Tensor) -> "Lesson":
        coding = coding.take(columns)

        def sample(rows: Rows, most: int) -> Sample:
            values = rows.values[:most, columns]
            return Sample(values, coding.inputs(values), rows.labels[:most])

        parts = sample(context.train, _MOST_ROWS), sample(context.validation, _MOST_VALIDATION_ROWS)
        return Lesson(coding, *parts, context.problem, context.seed % 2**31, context.memo)

    @cached_property
    def task(self) -> Task:
        return self.problem.task

    @cached_property
    def _key(self) -> bytes:
        return fingerprint(self.coding.levels, *vars(self.train).values(), *vars(self.validation).values())

    def fitted(self, kind: Callable[..., Member], **recipe: float) -> Member:
        """`Lesson.linear` or `Lesson.trees`, which other methods and budgets fit to the same columns too."""
        key = self._key, self.seed, kind, frozenset(recipe.items())
        return self.memo.recall(key, lambda: {"member": kind(self, **recipe)})["member"]

    def loss(self, member: Member) -> float:
        return mean_loss(self.task, member[1], self.validation.labels)

    def linear(self, penalties: tuple[float, ...] = _PENALTIES, iterations: int = 60) -> Member:
        """The penalty falls for as long as the validation rows gain."""
        found: list[Member] = []
        for penalty in penalties:
            coefficients = fit_linear(self.train.take(slice(_MOST_LINEAR_ROWS)), self.task, penalty, iterations)
            found.append(
                ({"coefficients": coefficients}, linear_logits(self.task, coefficients, self.validation.inputs))
            )
            if len(found) > 1 and self.loss(found[-1]) >= self.loss(found[-2]):
                break
        return min(found, key=self.loss)

    def trees(self, **recipe: float) -> Member:
        n_columns, many_classes = self.train.values.shape[1], self.task.n_outputs > 3
        recipe = {
            "learning_rate": (0.15 if many_classes else 0.07) * (1.5 if recipe["num_leaves"] < 8 else 1),
            "feature_fraction_bynode": 0.7,
            "feature_fraction": min(1.0, _COLUMNS_PER_SPLIT / n_columns + 0.1),
            "max_bin": 63 if many_classes else 255,
        } | recipe
        boosting = Boosting(self.train, self.validation, self.coding.levels, self.task, self.seed, **recipe)
        return boosting.finish(self.validation.labels, _MOST_ROUNDS)

    def network(self, steps: int) -> Member:
        train, generator = self.train, torch.Generator().manual_seed(self.seed)

        def batch() -> tuple[Tensor, Tensor]:
            rows = torch.randint(len(train), (BATCH,), generator=generator)
            return jittered(train.inputs[rows], _JITTER), train.labels[rows]

        return fit_network(self.task, batch, self.validation, self.task.prior(train.labels), _WIDTH, steps, _DECAY)

    def kernel(self) -> Member:
        train, found = self.train.take(slice(_MOST_KERNEL_ROWS)), list[Member]()
        for bumps in bumps_of_each_width(train.inputs, self.coding.plain()):
            parts = (
                Sample(part.values, bump_inputs(bumps, part.inputs), part.labels) for part in (train, self.validation)
            )
            lesson = Lesson(self.coding, next(parts), next(parts), self.problem, self.seed)
            state, answer = lesson.linear(_KERNEL_PENALTIES, 25)
            found.append((bumps | state, answer))
        return min(found, key=self.loss)

    def pooled(self, members: list[Member]) -> Member:
        """The state of a `Model` of these members."""
        labels = self.validation.labels
        weights = pool_weights(self.task, torch.stack([answer for _, answer in members]), labels)
        kept = weights >= min(_LEAST_WEIGHT, float(weights.max()))
        members, weights = [member for member, keep in zip(members, kept, strict=True) if keep], weights[kept]
        members += self._of_errors(members, weights)
        weights, answers = (
            functional.pad(weights, (0, len(members) - len(weights))),
            torch.stack([answer for _, answer in members]),
        )
        knots, shuffling = self.coding.knots, torch.Generator().manual_seed(self.seed)
        places = torch.rand(len(knots), _STAND_INS, generator=shuffling).argsort(1) + 0.5
        state = {
            "coding": self.coding.state(),
            "members": [member for member, _ in members],
            "weights": weights,
            "stand_ins": knots.gather(1, (places * knots.shape[1] / _STAND_INS).long()).T,
            **fit_finish(self.problem, self.train.labels, *_summed(weights, answers), labels),
        }
        return state, self.task.logits(finished(self.problem, state, *_summed(weights, answers)))

    def _of_errors(self, members: list[Member], weights: Tensor) -> list[Member]:
        """Of a number, a further member that says only how large the others' errors are. A class's logits say so."""
        if self.problem.target is None or not self.train.values.shape[1]:
            return []
        train = self.train.take(slice(_MOST_LINEAR_ROWS))
        answers = torch.stack([reader(self.task, member)(train.values, train.inputs) for member, _ in members])
        squares = self.task.plain_loss(_summed(weights, answers)[0], train.labels)
        state = {"error_trees": fit_error_trees(train.values, self.coding.levels, squares)}
        return [(state, reader(self.task, state)(self.validation.values, self.validation.inputs))]


def best_of_trees_and_linear(lesson: Lesson, kind: str = "auto") -> Member:
    """`kind` can rule out either. Trees need a column."""
    members = []
    if kind != "linear" and lesson.train.values.shape[1]:
        members += [lesson.fitted(Lesson.trees, **recipe) for recipe in (SHALLOW, DEEP)]
    if kind != "trees" or not members:
        members.append(lesson.fitted(Lesson.linear))
    return lesson.pooled([min(members, key=lesson.loss)])


def pool_of_all(lesson: Lesson, steps: int) -> Member:
    members = [lesson.fitted(Lesson.linear)]
    if lesson.train.values.shape[1]:
        members += [lesson.fitted(Lesson.trees, **recipe) for recipe in (SHALLOW, DEEP, DEEP | {"extra_trees": True})]
        members.append(lesson.network(steps))
    if 0 < lesson.train.inputs.shape[1] <= MANY_INPUTS:
        members.append(lesson.kernel())
    return lesson.pooled(members)


class Model:
    """Pools its members. Over a value that it has not learnt to do without, it averages."""

    def __init__(self, problem: Problem, state: State) -> None:
        self._problem, self._task = problem, problem.task
        self._state, self._coding = state, Coding(**state["coding"])

    @cached_property
    def _members(self) -> list[Callable[[Tensor, Tensor], Tensor]]:
        return [reader(self._task, member) for member in self._state["members"]]

    def probabilities(self, values: Tensor, pending: Tensor) -> Tensor:
        """`pending` [rows, columns] marks the cells that are NaN only because their turn has not come."""
        unknown = values.isnan() & (pending | ~self._coding.has_gaps)
        answers = [lambda some, _: self._of_whole(some), self._averaged]
        return by_group(unknown.any(1), answers, self._task.n_outputs, values, unknown)

    def _averaged(self, values: Tensor, unknown: Tensor) -> Tensor:
        filled = torch.where(unknown[:, None], self._state["stand_ins"], values[:, None])
        return self._task.mix(self._of_whole(filled.flatten(0, 1)).unflatten(0, filled.shape[:2]))

    def _of_whole(self, values: Tensor) -> Tensor:
        inputs = self._coding.inputs(values)
        answers = torch.stack([member(values, inputs) for member in self._members])
        return finished(self._problem, self._state, *_summed(self._state["weights"], answers))


def reader(task: Task, member: State) -> Callable[[Tensor, Tensor], Tensor]:
    """From values and their coding to normalised logits."""
    if "trees" in member:
        forest = Forest(member["trees"])
        return lambda values, _: forest.logits(task, values).clamp(min=LOWEST_LOGIT)
    if "error_trees" in member:
        forest = Forest(member["error_trees"])
        return lambda values, _: forest.margins(values).expand(-1, 2)
    if "layers" in member:
        return lambda _, inputs: task.normalised(network_logits(member["layers"], inputs))
    if "centres" in member:
        return lambda _, inputs: linear_logits(task, member["coefficients"], bump_inputs(member, inputs))
    return lambda _, inputs: linear_logits(task, member["coefficients"], inputs)


def _summed(weights: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """The pooled logits, and each member's doubt of a number."""
    return (answers * weights[:, None, None]).sum(0), answers[..., 1].T
