"""A trained policy in use. It needs neither its sweep nor Ray, and unpickles nothing."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from afaray.data.copies import row_hashes
from afaray.data.reading.dialect import Dialect
from afaray.data.validation import validated
from afaray.deploy.advice import Advice, Adviser
from afaray.deploy.case_run import Run, run_case
from afaray.deploy.container import check_free, read_file, write_file
from afaray.deploy.contents import Contents
from afaray.deploy.evaluation import evaluate, request_to_score
from afaray.deploy.formats import file_bytes
from afaray.deploy.later_table import LaterTable, Request, as_frame, read_later, read_rows
from afaray.deploy.names import Names
from afaray.deploy.storage import from_bytes
from afaray.errors import InputError
from afaray.methods.contract import Method
from afaray.models.predictors.contract import Predictor
from afaray.problem import STOP, Classifier, Trajectories
from afaray.problem.episode import chunks
from afaray.problem.predictions import evidence
from afaray.problem.streams import exclusive
from afaray.results.disparities import as_table


class ExportedPolicy:
    """A trained policy with its classifier, as `load_policy` returns it.

    In its methods, a `table` is a file, a DataFrame, or an array with the columns in order. `unavailable` names tests
    that cannot be had, and `layout` takes a spec's keys for reading a file, such as `sheet` and `encoding`.
    """

    @exclusive()
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        player, problem = contents.player, contents.problem
        self._names = Names(problem)
        self.method = player.fitted.method.name
        self.settings = player.fitted.method.settings.model_dump(mode="json")
        self.carries_rows = player.holder_of_rows is not None
        self.budget, self.alpha = player.budget.limit, player.budget.alpha
        self.classifier = "own" if player.judge is None else "judge"
        self.columns, self.known, self.classes = problem.columns, self._names.known, problem.classes
        self.task, self.target, self.currency = problem.task.name, contents.reading.target, contents.currency
        self.positive = problem.positive_class
        self.categories = {
            name: kinds for name, kinds in zip(problem.columns, problem.categories, strict=True) if kinds
        }
        self.actions = dict(self._names.columns_of)
        self.prices = dict(zip(problem.actions, problem.prices.full.tolist(), strict=True))
        self.rules, self.threshold = problem.rules.by_name(problem.actions), player.decision.threshold
        self.origin, self.scores = dict(contents.origin), dict(contents.scores)
        self.cautions = list(contents.cautions)

    def __repr__(self) -> str:
        return f"<Policy {self.method}, {self._contents.player.terms}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedPolicy, (self._contents,)

    @exclusive()
    def advise(
        self, values: Mapping[str, Any] | None = None, *, unavailable: Iterable[str] = (), free: Iterable[str] = ()
    ) -> Advice:
        """What to buy next, or to stop, and the prediction so far.

        `values` holds all that is known, by column. Each test in it counts as bought, in that order, unless it is
        named in `free`. Nothing is kept between calls.
        """
        return self._adviser.advise({} if values is None else values, unavailable, free)

    def run(
        self,
        known: Mapping[str, Any],
        fetch: Callable[[str], Any],
        *,
        unavailable: Iterable[str] = (),
        free: Iterable[str] = (),
    ) -> Run:
        """Take one case to its decision, calling `fetch(test)` for each test that the policy buys, and for no other.

        `fetch` returns the result, for a group a mapping from its columns, or None if the test cannot be had.
        """
        ruled_out, had = (list(compress(self.actions, self._names.mask(names))) for names in (unavailable, free))

        @exclusive()  # not around `fetch`, which may take hours
        def advise(values: Mapping[str, Any]) -> Advice:
            return self._adviser.advise(values, ruled_out, had, explained=False)

        terms = {"method": self.method, "budget": self.budget, "alpha": self.alpha, "classifier": self.classifier}
        return run_case(advise, self.actions, known, fetch, terms | self.origin)

    @exclusive()
    def play(self, table: Any, *, unavailable: Iterable[str] = (), **layout: Any) -> pd.DataFrame:
        """What each row buys, laid out like `Results.steps`: `row`, `step`, `action`, `total_cost` and any `round`."""
        later, played = self._play(table, unavailable, layout)
        actions = np.pad(played.actions[later.back].numpy(), ((0, 0), (1, 0)))
        row, step = np.nonzero(actions != STOP)
        names = np.array(self._contents.problem.actions, dtype=object)[actions[row, step]]
        steps = pd.DataFrame(
            {
                "row": later.index.to_flat_index()[row],
                "step": step,
                "action": np.where(step == 0, np.array(None), names),
                "total_cost": played.total_costs[later.back].numpy()[row, step],
            }
        )
        if played.rounds is not None:
            steps["round"] = np.pad(played.rounds[later.back].numpy(), ((0, 0), (1, 0)))[row, step]
        return steps

    @exclusive()
    def predict(self, table: Any, *, unavailable: Iterable[str] = (), **layout: Any) -> pd.DataFrame:
        """For each row its `prediction`, `total_cost` and any `warning`.

        A class comes with a `probability_<class>` for each, and a number with its 90 % interval, `lower` to `upper`.
        """
        later, played = self._play(table, unavailable, layout)
        player, outputs = self._contents.player, self._probabilities(later, played)[later.back]
        columns = {
            "prediction": player.named(player.predict(outputs)),
            "total_cost": played.total_costs[later.back, -1].numpy(),
        }
        names = [f"probability_{name}" for name in self.classes] or ["lower", "upper"]
        columns |= dict(zip(names, player.stated(outputs).double().numpy().T, strict=True))
        return pd.DataFrame(columns | {"warning": later.marks}, later.index)

    @exclusive()
    def evaluate(
        self,
        table: Any,
        *,
        target: str | None = None,
        split_by: str | None = None,
        by: str | Iterable[str] = (),
        unavailable: Iterable[str] = (),
        **layout: Any,
    ) -> pd.DataFrame:
        """For each score its `value` on `table`, a 95 % interval, and what the `sweep` measured.

        `target` and `split_by` name columns, by default the sweep's. The interval resamples `split_by` units, or rows.
        With `by`, one column of the table or several, it gives each subgroup's scores and orders against the others'.
        """
        request = request_to_score(self._contents, table, target, split_by, by, unavailable, layout)
        found = evaluate(self._contents, self._predictor, request)
        if request.by:
            return as_table(found.disparities).set_index(["column", "level", "score"])
        found.scores.attrs["calibration"] = found.calibration.records()
        return found.scores

    @property
    @exclusive()
    def ranking(self) -> list[str] | None:
        """F-Act's actions, in the order of buying. None for other methods."""
        return getattr(self._own_classifier, "ranking", None)

    @property
    @exclusive()
    def core(self) -> list[str] | None:
        """The beginning of `ranking`, from which F-Act reconstructs the rest."""
        return getattr(self._own_classifier, "core", None)

    @exclusive()
    def reconstruct(self, table: Any, *, unavailable: Iterable[str] = ()) -> pd.DataFrame:
        """`table` with F-Act's reconstruction in each empty cell, and in the columns of what is `unavailable`."""
        problem, fill = self._contents.problem, getattr(self._own_classifier, "reconstruct", None)
        if fill is None:
            raise InputError(f"{self.method} reconstructs no values. Export a policy of the method 'fact'.")
        later = read_rows(self._contents, Request(table, self._names.mask(unavailable)))
        rows, index = later.rows, later.index
        held = problem.unmasker.count(~rows.values.isnan()) > 0
        with torch.no_grad():
            parts = [fill(evidence(problem, rows.values[some], held[some])) for some in chunks(len(rows))]
        return as_frame(problem, torch.cat(parts), self._contents.reading.table_format).set_index(index)

    @exclusive()
    def save(self, file: str | PathLike[str], *, overwrite: bool = False, with_training_rows: bool = False) -> None:
        """Write the policy to `file`. One that holds training rows is refused unless `with_training_rows` is set."""
        path = Path(file).expanduser()
        check_free(path, overwrite, "overwrite=True")
        blob = file_bytes(self._contents, path)
        if (holder := self._contents.player.holder_of_rows) and not with_training_rows:
            raise InputError(holds_rows(holder, "with_training_rows=True"))
        write_file(path, blob)

    @cached_property
    def _own_classifier(self) -> Classifier | None:
        return self._contents.player.fitted.classifier(self._contents.player.budget)

    @cached_property
    def _predictor(self) -> Classifier:
        return self._contents.player.classifier()

    @cached_property
    def _adviser(self) -> Adviser:
        return Adviser(self._contents, self._predictor)

    def _play(self, table: Any, unavailable: Iterable[str], layout: dict[str, Any]) -> tuple[LaterTable, Trajectories]:
        request = Request(table, self._names.mask(unavailable), validated(Dialect, layout))
        later = read_later(self._contents, request)
        return later, self._contents.player.play(later.rows)

    def _probabilities(self, later: LaterTable, played: Trajectories) -> Tensor:
        # An output's last bit depends on the row's place in its batch, which the table's order must not decide.
        order = torch.from_numpy(row_hashes(later.rows.values.numpy()).argsort(kind="stable"))
        outputs = self._contents.player.probabilities(self._predictor, later.rows.take(order), played.take(order))
        return outputs[order.argsort()]


@exclusive()
def decisions_to_score(policy: ExportedPolicy, table: pd.DataFrame, truths: np.ndarray) -> np.ndarray:
    """Each row's predicted number, class or REFER, such that the pattern of empty cells does not sway the score."""
    later = read_later(policy._contents, Request(table, policy._names.mask(()), truths=torch.tensor(truths)))
    player = policy._contents.player
    return player.predict(policy._probabilities(later, player.play(later.rows)))[later.back].numpy()


def holds_rows(holder: str, consent: str) -> str:
    """`consent` is the caller's word for writing them anyway."""
    return (
        f"{holder} consults its training rows, so its file would contain them, with their labels. Choose "
        f"another, or add {consent} and share the file only as you would share the table."
    )


@exclusive()
def open_contents(
    file: str | PathLike[str], method: type[Method] | None = None, judge: type[Predictor] | None = None
) -> Contents:
    path = Path(file).expanduser()
    return from_bytes(read_file(path), str(path), method, judge)


def load_policy(
    file: str | PathLike[str], *, method: type[Method] | None = None, judge: type[Predictor] | None = None
) -> ExportedPolicy:
    """Open a file that `afaray export` wrote. `method` and `judge` are their classes, if they are your own."""
    return ExportedPolicy(open_contents(file, method, judge))
