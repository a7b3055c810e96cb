"""Computes stages and cells in this process. Trials and `afaray debug` both run through it."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypedDict

import pyarrow as pa

from afaray.data.dataset import Dataset
from afaray.data.splits import rows_for_training
from afaray.deploy.flow_chart import Counted, flow_chart
from afaray.errors import ProtocolError
from afaray.methods.fitting import TrainingData, train_stage
from afaray.methods.memo import Memo
from afaray.methods.stages import Blobs, Stage, View
from afaray.methods.state import pack, read_facts
from afaray.models.training import Curve
from afaray.plugins.metrics import Played
from afaray.problem import Classifier, Problem
from afaray.problem.devices import moved, on_device
from afaray.problem.episode import count_capped
from afaray.problem.streams import isolated
from afaray.results.checksum import UNSEALED, sealed
from afaray.results.files import from_rows
from afaray.results.inventory import STAGE_ROW
from afaray.shards import Shards
from afaray.sweep.plan.cells import Cell
from afaray.sweep.stages.choose import choose, target_met
from afaray.sweep.stages.predicting import remembered
from afaray.sweep.stages.replay import validation_table
from afaray.sweep.stages.scoring import Scorecard, extra_columns, score_episodes
from afaray.sweep.stages.tables import curves_table, steps_table
from afaray.sweep.stages.views import MaskedSplit, masked_split

_MOST_POINTS = 2000
_JUDGED_BYTES, _FITTED_BYTES = 16 << 20, 64 << 20


class CellTables(TypedDict):
    """A cell's rows of each table."""

    steps: pa.Table | bytes
    """If they are many, as a finished Parquet file."""
    validation: pa.Table
    curves: pa.Table
    cells: pa.Table


@contextmanager
def _blaming(name: str, role: str = "Method") -> Iterator[None]:
    try:
        yield
    except ProtocolError as error:
        error.args = (f"{role} {name!r} broke the protocol: {error}.",)
        raise


class Worker:
    def __init__(self, dataset_of: Callable[[str], Dataset], device: str = "cpu") -> None:
        self._device = device
        self._dataset_of = lru_cache(maxsize=4)(dataset_of)
        self._split: Callable[[View], MaskedSplit] = lru_cache(maxsize=2)(self._make_split)
        # Panels of several methods and budgets begin alike, and the judge need see each beginning only once.
        self._judged: Callable[[View, str], Memo] = lru_cache(maxsize=2)(lambda *_: Memo(room=_JUDGED_BYTES))
        self._fitted: Callable[[View], Memo] = lru_cache(maxsize=2)(lambda _: Memo(room=_FITTED_BYTES))
        self._last_judge: dict[str, Classifier] = {}

    def _make_split(self, view: View) -> MaskedSplit:
        with isolated(view.seed, "split"):
            return moved(masked_split(self._dataset_of(view.data), view), self._device)

    def _problem(self, view: View) -> Problem:
        return moved(self._dataset_of(view.data).problem, self._device)

    def _judge(self, cell: Cell, problem: Problem, blobs: Blobs) -> Classifier:
        """Unpacking takes a quarter of a small cell's time. A user's judge starts afresh, as it may keep something."""
        if cell.judge_choice.plug_in or cell.judge.id not in self._last_judge:
            self._last_judge = {cell.judge.id: cell.judge_choice.predictor(problem, blobs[cell.judge.id])}
        return self._last_judge[cell.judge.id]

    def _usable(self, shards: Shards) -> Shards:
        """Shards are CPU actors, which cannot take another device's tensors."""
        return shards if self._device == "cpu" else Shards()

    def train(self, stage: Stage, blobs: Blobs, shards: Shards) -> bytes:
        split, problem, seed = self._split(stage.view).split, self._problem(stage.view), stage.view.seed
        trainer, started = stage.trainer(), time.perf_counter()
        with _blaming(stage.name), on_device(self._device):
            training_data = TrainingData(problem, *rows_for_training(problem, split, seed), seed)
            pretrained = {name: blobs[need.id] for name, need in stage.needs.items()}
            state, notes = train_stage(
                trainer, training_data, stage.budget, pretrained, self._usable(shards), self._fitted(stage.view)
            )
        row = {
            "stage_id": stage.id,
            "name": stage.name,
            "seed": stage.view.seed,
            "train_budget": stage.budget.limit,
            "train_alpha": stage.budget.alpha,
            "seconds": time.perf_counter() - started,
            "learning_curves": [
                {"name": str(name), "step": int(step), "value": float(value)}
                for name, curve in notes.curves.items()
                for step, value in _thinned(curve)
            ],
            "ranking": None if notes.ranking is None else [str(action) for action in notes.ranking],
            "core": None if notes.core is None else [str(action) for action in notes.core],
        }
        return sealed(pack(state, {STAGE_ROW: json.dumps(row)} | UNSEALED))

    def evaluate(self, cell: Cell, blobs: Blobs, shards: Shards, memo: Memo | None = None) -> CellTables:
        """A leader fills an empty `memo`, and its followers read that one."""
        started = time.perf_counter()
        masked, problem = self._split(cell.view), self._problem(cell.view)
        with on_device(self._device):
            return self._evaluate(cell, problem, masked, blobs, self._usable(shards), memo, started)

    def _evaluate(
        self,
        cell: Cell,
        problem: Problem,
        masked: MaskedSplit,
        blobs: Blobs,
        shards: Shards,
        memo: Memo | None,
        started: float,
    ) -> CellTables:
        validation, test = masked.split.validation, masked.split.test
        with _blaming(cell.coordinates["method"]), isolated(cell.view.seed, "evaluation"):
            chosen, tuning_scores = choose(cell, problem, blobs, masked, shards, memo)
            fitted, budget, on_test = chosen.fitted, chosen.budget, chosen.play(test)
            on_validation = chosen.on_validation
            if (deciding := masked.deciding(problem)) is not validation:
                validation, on_validation = deciding, chosen.play(deciding)
            played = Played(validation, on_validation, masked.relevant), Played(test, on_test, masked.relevant)

            def by_classifier(classifier: Classifier) -> Scorecard:
                return score_episodes(classifier, problem, budget, cell.scoring, *played)

            own = fitted.classifier(budget)
            by_own = (
                None if own is None else by_classifier(remembered(chosen.stopping or own, memo, chosen.method.params))
            )
        # Its own stream, so that nothing that a method draws can move a judge that draws too.
        with _blaming(cell.judge_choice.name, "The judge"), isolated(cell.view.seed, "judging"):
            judge = chosen.stopping if own is None else None
            judge = judge or self._judge(cell, problem, blobs)
            # A user's judge may keep something between calls.
            judged = None if cell.judge_choice.plug_in else memo or self._judged(cell.view, cell.judge.id)
            by_judge = by_classifier(remembered(judge, judged, "judge"))
        grid, of_test = by_judge.grid, (by_judge.test, by_own.test if by_own else None)
        row: dict[str, Any] = {
            **cell.coordinates,
            **by_judge.columns(),
            **(by_own.columns("own_") if by_own else {}),
            "definition": cell.definition,
            "method_name": cell.method.name,
            "params": chosen.method.params,
            "judge": cell.judge_choice.label,
            "family": cell.method.family,
            "realised_rate": masked.realised_rate,
            "n_test": len(test),
            "train_seconds": sum(_seconds(blobs[stage.id]) for stage in cell.method_stages()),
            "stage_ids": [stage.id for stage in cell.stages()],
            "completion": cell.completion,
            "carries_rows": fitted.method.carries_rows,
            "thrifty": fitted.method.thrifty,
            "n_capped": count_capped(problem, test, budget, on_test),
            "n_candidates": len(cell.candidates),
            "tuning_scores": tuning_scores,
        }
        if by_own is not None:
            dataset, counted = self._dataset_of(cell.view.data), Counted("test", test, on_test)
            chart = flow_chart(own, by_own.test.decision, problem, budget, dataset, counted)
            row["flow_chart"] = chart and json.dumps(chart)
        if cell.target_cost is not None:
            row["alpha"] = row["train_alpha"] = budget.alpha
            row["target_met"] = target_met(row["mean_cost"], cell.target_cost)
        steps = steps_table(cell.id, problem, test, on_test, grid, of_test, cell.keep_probabilities)
        row["eval_seconds"] = time.perf_counter() - started
        return {
            "steps": steps,
            "validation": validation_table(cell.id, validation, on_validation),
            "curves": curves_table(cell.id, grid, *of_test, extra_columns(cell.scoring, "curves")),
            "cells": from_rows("cells", [row], extra_columns(cell.scoring, "cells")),
        }


def _thinned(curve: Curve) -> Curve:
    """Evenly, with both ends. A stage's row is read whenever a folder is opened."""
    if len(curve) <= _MOST_POINTS:
        return curve
    return [curve[place * (len(curve) - 1) // (_MOST_POINTS - 1)] for place in range(_MOST_POINTS)]


def _seconds(blob: bytes) -> float:
    return json.loads(read_facts(blob)[STAGE_ROW])["seconds"]
