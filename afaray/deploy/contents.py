"""All that a policy needs away from its sweep."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar
from zipfile import ZipFile

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from afaray.data.dataset import Dataset
from afaray.deploy.experience import Experience, experience_of
from afaray.deploy.header import CodeRecord, Reading
from afaray.deploy.likely_results import LikelyResults
from afaray.deploy.seen_rows import SeenRows
from afaray.deploy.source_mark import SourceMark
from afaray.deploy.sweep_rows import SweepRows
from afaray.errors import ProtocolError
from afaray.methods.contract import Method, SharedClassifier
from afaray.methods.fitting import Fitted, with_needs
from afaray.methods.judge import stored_judge
from afaray.methods.state import State, unpack
from afaray.metrics import CLASS_SCORES, REFER_NAME, REGRESSION_SCORES
from afaray.models.predictors.blend import ESTIMATOR
from afaray.models.predictors.contract import Predictor
from afaray.problem import Budget, Classifier, Problem, Rows, Split, Trajectories, stream
from afaray.problem.decisions import Decided, Decision
from afaray.problem.predictions import probabilities_at
from afaray.problem.streams import isolated

# Where scikit-learn's neighbours, support vector machines, Gaussian processes and kernel methods keep training rows.
_ATTRIBUTES_WITH_ROWS = ("_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_", "component_indices_")
_WITNESS_ROWS = 8
_WITNESS_PICTURES = 2
# Of a probability, or of a number in units of the target's standard deviation.
_ROUNDING = 1e-3
_Score = TypeVar("_Score")


class Answer(NamedTuple):
    prediction: str | float
    probabilities: dict[str, float]
    interval: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Player:
    """A trained method under one budget, and the classifier that predicts from its purchases."""

    fitted: Fitted
    budget: Budget
    judge: bytes | None
    """None if the method's own classifier predicts."""
    decision: Decision = field(default_factory=Decision)
    judge_class: type[Predictor] | None = None
    """The judge's code, if it is the user's own."""

    def predict(self, outputs: Tensor) -> Tensor:
        """[...]: the number, the class's index or REFER."""
        return self.decision.of(self.fitted.problem, outputs)

    def named(self, predictions: Tensor) -> np.ndarray:
        """What `predict` gave, as users see it: numbers, or the names of classes. REFER, being -1, finds the last."""
        if self.fitted.problem.target is not None:
            return predictions.double().numpy()
        return np.array([*self.fitted.problem.classes, REFER_NAME], object)[predictions.numpy()]

    def stated(self, outputs: Tensor) -> Tensor:
        """What is stated beside a prediction: the classes' probabilities, or the two ends of a number's interval."""
        problem = self.fitted.problem
        return outputs if problem.target is None else self.decision.interval(problem, outputs)

    def answer(self, outputs: Tensor) -> Answer:
        """Of one case."""
        problem, stated = self.fitted.problem, self.stated(outputs).tolist()
        (prediction,) = self.named(self.predict(outputs[None])).tolist()
        if problem.target is None:
            return Answer(prediction, dict(zip(problem.classes, stated, strict=True)), None)
        return Answer(prediction, {}, (stated[0], stated[1]))

    def alike(self, one: Tensor, other: Tensor) -> Tensor:
        """Whether two outputs or predictions differ by no more than another machine's rounding, cell by cell."""
        target = self.fitted.problem.target
        return one.double().isclose(other.double(), 1e-5, _ROUNDING * (1 if target is None else target.scale))

    @property
    def terms(self) -> str:
        parts = {"budget": self.budget.limit, "alpha": self.budget.alpha}
        return ", ".join(f"{name} {value:g}" for name, value in parts.items() if value is not None)

    @property
    def holder_of_rows(self) -> str | None:
        """The method's name, or "the judge", if its file would hold training rows."""
        if self.fitted.method.carries_rows:
            return self.fitted.method.name
        return "the judge" if self.judge is not None and _keeps_rows(unpack(self.judge)) else None

    def classifier(self) -> Classifier:
        if self.judge is not None:
            with isolated(self.fitted.seed, "policy"):  # building a network must not move the caller's generator
                return stored_judge(self.fitted.problem, self.judge, self.judge_class)
        if (own := self.fitted.classifier(self.budget)) is None:
            raise ProtocolError(f"{self.fitted.method.name} has no classifier of its own")
        return own

    def play(self, rows: Rows) -> Trajectories:
        stopping = Decided(self.classifier(), self.decision) if self.fitted.problem.rules.stops_early else None
        with threadpool_limits(1):
            return self.fitted.player(self.budget, classifier=stopping)(rows)

    def probabilities(self, classifier: Classifier, rows: Rows, played: Trajectories) -> Tensor:
        """[rows, outputs] at the end of the episodes."""
        last = torch.tensor([played.actions.shape[1]])
        with threadpool_limits(1), isolated(self.fitted.seed, "evaluation"):
            return probabilities_at(classifier, self.fitted.problem, rows, played, last)[:, 0]


def _keeps_rows(judge: State) -> bool:
    """Whether a scikit-learn judge has such an attribute at any depth, as within a pipeline."""
    stored = judge.get("members", {}).get(ESTIMATOR, {}).get("skops")
    if stored is None:
        return False
    with ZipFile(io.BytesIO(stored.tobytes())) as archive:
        schema = archive.read("schema.json").decode()
    return any(f'"{name}":' in schema for name in _ATTRIBUTES_WITH_ROWS)


@dataclass(frozen=True, eq=False)
class Witness:
    """What the policy did on a few made-up cases, by which later code can tell whether it still does the same."""

    values: Tensor
    actions: Tensor
    probabilities: Tensor

    @staticmethod
    def of(player: Player, values: Tensor) -> "Witness":
        rows = unlabelled(values, torch.ones(len(values), player.fitted.problem.n_actions, dtype=torch.bool))
        played = player.play(rows)
        return Witness(values, played.actions, player.probabilities(player.classifier(), rows, played))

    def recognises(self, player: Player) -> bool:
        now = Witness.of(player, self.values)
        return torch.equal(now.actions, self.actions) and bool(
            player.alike(now.probabilities, self.probabilities).all()
        )


@dataclass(frozen=True, eq=False)
class Contents:
    player: Player
    code: CodeRecord
    reading: Reading
    experience: Experience | None
    """None for photographs."""
    witness: Witness
    sweep_rows: SweepRows | None = None
    source: SourceMark | None = None
    seen_rows: SeenRows | None = None
    likely_results: LikelyResults | None = None
    currency: str | None = None
    cautions: list[str] = field(default_factory=list)
    origin: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    flow_chart: dict[str, Any] | None = None

    @property
    def problem(self) -> Problem:
        return self.player.fitted.problem

    def in_order(self, scores: Mapping[str, _Score]) -> dict[str, _Score]:
        """The cost first, then the task's scores as they are always listed, and then any others."""
        names = "mean_cost", *(CLASS_SCORES if self.problem.target is None else REGRESSION_SCORES)
        return {name: scores[name] for name in (*names, *scores) if name in scores}


def gather_from(player: Player, dataset: Dataset, unfilled: Split, train: Rows, reading: Reading) -> Contents:
    """`gather`, with what is known of the source. `train` is as the method saw it."""
    if dataset.problem.needs_backbone:
        return replace(gather(player, train, reading), currency=dataset.currency, cautions=dataset.warnings())
    measured = replace(train, values=train.values.where(~unfilled.train.values.isnan(), torch.nan))
    return replace(
        gather(player, measured, reading),
        source=SourceMark.of(dataset),
        seen_rows=SeenRows.of(unfilled),
        likely_results=LikelyResults.of(dataset.problem, measured),
        currency=dataset.currency,
        cautions=dataset.warnings(),
    )


def gather(player: Player, train: Rows, reading: Reading) -> Contents:
    """The contents that follow from the training alone."""
    problem, generator = player.fitted.problem, stream(player.fitted.seed, "witness")
    experience = None if problem.needs_backbone else experience_of(problem, train)
    if experience is None:
        values = torch.randint(256, (_WITNESS_PICTURES, len(problem.columns)), generator=generator, dtype=torch.uint8)
    else:
        values = made_up_values(problem, experience, _WITNESS_ROWS, generator)
    return Contents(player, code_versions(player.fitted.method), reading, experience, Witness.of(player, values))


def made_up_values(problem: Problem, experience: Experience, n_rows: int, generator: torch.Generator) -> Tensor:
    """[rows, columns], each drawn evenly from its column's usual range."""
    draws = torch.rand(n_rows, len(problem.columns), generator=generator)
    n_levels = torch.tensor([len(levels or ()) for levels in problem.categories])
    return torch.where(n_levels > 0, (draws * n_levels).floor(), experience.low.lerp(experience.high, draws))


def code_versions(method: Method) -> CodeRecord:
    trainers = {
        trainer.name: [vars(kind)["version"] for kind in type(trainer).__mro__ if "version" in vars(kind)]
        for trainer in (SharedClassifier(), *with_needs(method))
    }
    return CodeRecord(afaray=version("afaray"), trainers=trainers)


def unlabelled(values: Tensor, available: Tensor, given: Tensor | None = None) -> Rows:
    given = torch.zeros_like(available) if given is None else given
    return Rows(values, torch.zeros(len(values), dtype=torch.int64), available, given, torch.arange(len(values)))
