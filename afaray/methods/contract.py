"""What a method is. Built-in methods and plug-ins subclass `Method` alike."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, Final, Literal, Self

from pydantic import BaseModel, ConfigDict

from afaray.errors import InputError, ProtocolError
from afaray.methods.contexts import SHARED_CLASSIFIER, PlanContext, PolicyContext, TrainingContext
from afaray.methods.state import State
from afaray.models.predictors.blend import Blend
from afaray.problem import Budget, Classifier, Policy, Problem
from afaray.problem.decisions import Decision
from afaray.problem.task import BOTH_TASKS, CLASSIFICATION


class NoTraining(Enum):
    NO_TRAINING = "no training"


NO_TRAINING: Final = NoTraining.NO_TRAINING
"""What `Method.training_budget` returns for a cell that is to run without `train`."""


class Trainer:
    """Something that the sweep trains as a stage: once, however many cells need it."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever a change of code changes the numbers: stored stages and cells then go stale."""
    purpose: ClassVar[str]
    """Names the training's random stream."""

    class Settings(BaseModel):
        """The `params` of the spec: one typed field with a default and a docstring for each."""

        model_config = ConfigDict(
            extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
        )

    settings: Settings

    def __init__(self, **params: Any) -> None:
        self.settings = self.Settings(**params)

    def __init_subclass__(cls) -> None:
        if "name" not in cls.__dict__:
            cls.name = cls.__name__

    def for_training(self) -> Self:
        """Itself, without the settings on which no training may depend."""
        return self

    def needs(self) -> Sequence["Pretraining"]:
        """The stages that come before this one. Their states arrive in `context.pretrained`."""
        return ()

    def train(self, context: TrainingContext) -> State:
        """Learn from `context.train`, and return the state as nested dicts of tensors, arrays and JSON values."""
        return {}


class Pretraining(Trainer):
    """A training that depends on no budget, shared by every method whose `needs` lists it with the same settings.

    What its `train` returns reaches those methods as `context.pretrained[name]`.
    """

    purpose = "pretraining"


class SharedClassifier(Pretraining):
    """The shared network and predictor, on the rows that a method may see. On complete rows it is the judge `auto`."""

    name = SHARED_CLASSIFIER
    purpose = "classifier"
    version = 4

    def train(self, context: TrainingContext) -> State:
        state = Blend.train(context.problem, context.train, context.validation, context.generator)
        context.notes.curves["validation_loss"] = state.pop("curve")
        return state


class Method(Trainer, ABC):
    """A way to acquire features. Only `policy` is required."""

    purpose = "training"
    family: ClassVar[str] = "other"
    """Fills the `family` column: baseline, static, myopic, rl, planning or other."""
    citation: ClassVar[str] = ""
    """The BibTeX of its paper, for the report's references.bib."""
    tasks: ClassVar[Sequence[str]] = (CLASSIFICATION,)
    """What it can predict: "classification", "regression" or both."""
    sharding: ClassVar[Literal["rollouts", "search"] | None] = None
    """What shards split: the rows that are played, or the work that the policy hands to `context.shards`.

    With "search" they still split the rows, if those are many and the pretrainings small.
    """
    alphas: ClassVar[Sequence[float]] = (0.003, 0.01, 0.03, 0.1, 0.3)
    """`alphas: default` on CUBE. For other data the sweep divides them by the mean price."""
    alphas_follow_entropy: ClassVar[bool] = True
    """Whether it also scales them by the class entropy, which bounds what a purchase can gain."""
    grids: ClassVar[Mapping[str, Mapping[str, Sequence[Any]]]] = {"default": {}}
    """What `tune: NAME` tries: for each name, the values of each setting."""
    carries_rows: ClassVar[bool] = False
    """Whether its policy needs training rows, which an exported policy then passes on."""
    reads_pictures: ClassVar[bool] = False
    """Whether it runs on photographs, whose rows are bytes."""
    thrifty: ClassVar[bool] = False
    """Whether it may STOP under a hard budget, and so leave money unspent.

    Such a method is also trained at a budget of 0, where its own classifier reads the known columns. Others are not.
    """
    plans_rounds: ClassVar[bool] = False
    """Whether its policy can order tests while results are `pending`, and waits for them with STOP."""
    ignores_budget: ClassVar[bool] = False
    """Whether `policy` and `classifier` build the same under every hard budget, and those keep nothing between calls.

    A sweep then gives both a budget without its limit, and smaller budgets take up the work of the largest. A subclass
    has to say so again.
    """

    class PolicySettings(Trainer.Settings):
        """The `params` that only affect acting. Cells that differ in nothing else share one training.

        They join `Settings`, and are read from `self.settings` like the others, anywhere but in `train`.
        """

        if not TYPE_CHECKING:

            def __getattr__(self, name: str) -> Any:
                if name in type(self).model_fields:
                    raise ProtocolError(
                        f"it read the policy setting {name!r} in training, which all values of it share. "
                        "Move it from PolicySettings to Settings"
                    )
                return super().__getattr__(name)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "ignores_budget" not in cls.__dict__:
            cls.ignores_budget = False
        acting, others = cls.PolicySettings, cls.Settings
        for kind, base in ((others, "Settings"), (acting, "PolicySettings")):
            if not (isinstance(kind, type) and issubclass(kind, getattr(Method, base))):
                raise InputError(f"{cls.__name__}.{base} has to be a subclass of afaray.Method.{base}.")
        if acting.model_fields and not issubclass(others, acting):
            names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Settings"}
            cls.Settings = type("Settings", (acting, others), names)  # type: ignore[misc, assignment]

    def for_training(self) -> Self:
        if not self.PolicySettings.model_fields:
            return self
        twin = copy.copy(self)
        twin.settings = self.settings.model_copy()
        for name in self.PolicySettings.model_fields:
            vars(twin.settings).pop(name, None)
        return twin

    def refusal(self, problem: Problem) -> str | None:
        """Why it cannot run on `problem`, and what to do instead; None if it can."""
        if reason := _task_refusal(self, problem):
            return reason
        if problem.needs_backbone and not self.reads_pictures:
            return (
                "it needs every pixel of every picture as a number. "
                "On photographs use random, permutation, supervised_cae, gdfs or dime."
            )
        if problem.rules.delayed and not self.plans_rounds:
            return (
                "it needs each result before it chooses the next test, and 'max_rounds' or 'delayed' holds results "
                "back. Use fixed, panel, cascade, tree or boosted."
            )
        return None

    def needs(self) -> Sequence[Pretraining]:
        return (SharedClassifier(),)

    def training_budget(self, context: PlanContext) -> Budget | NoTraining | None:
        """The part of the budget that training depends on: `Budget()` if none. NO_TRAINING skips `train` for this cell.

        Cells that give the same answer share one training. By default each budget and alpha gets its own.
        """
        return context.train_budget if _trains(self) else NO_TRAINING

    @abstractmethod
    def policy(self, context: PolicyContext) -> Policy:
        """Build the policy from `context.state`."""

    def classifier(self, context: PolicyContext) -> Classifier | None:
        """The method's own classifier, if it has one. It is scored beside the judge."""
        return None

    def settle(self, context: PolicyContext, decision: Decision) -> State:
        """The state to go on with, once validation rows have set its own classifier's threshold or class weights.

        A method that changes its state here must decide every case as before, and its classifier must from then on
        carry this `decision` as an attribute, so that it is not set a second time.
        """
        return context.state


def is_built_in(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "afaray"


def takes_part(method: Method, budget: Budget) -> bool:
    """Whether the method's own code runs under `budget`. With nothing to spend, most have nothing to do."""
    return method.thrifty or not budget.buys_nothing


def wanted_training(method: Method, context: PlanContext) -> Budget | None:
    """None if the cell needs none."""
    if not takes_part(method, context.budget):
        return None
    wanted = method.training_budget(context)
    if wanted in (NO_TRAINING, None) and not _trains(method):
        return None
    if wanted is NO_TRAINING:
        # Only a class that knows of this `train` may skip it.
        owner = next(kind for kind in type(method).__mro__ if {"train", "training_budget"} & set(vars(kind)))
        if "training_budget" not in vars(owner) and not is_built_in(owner):
            raise ProtocolError(
                "the training_budget() that it inherits would skip its train(). Write one that returns "
                "afaray.Budget(), to train once for all budgets, or context.train_budget"
            )
        return None
    if not isinstance(wanted, Budget):
        raise ProtocolError(
            f"its training_budget() returned {wanted!r}. Return afaray.Budget() to train once for all budgets, "
            "afaray.Budget(limit, alpha) to train for those, or afaray.NO_TRAINING to skip train()"
        )
    return wanted


def _trains(method: Method) -> bool:
    return type(method).train is not Trainer.train


def refusal_of(method: Method, problem: Problem) -> str | None:
    """Its `tasks` count even if it overrides `refusal`."""
    return _task_refusal(method, problem) or method.refusal(problem)


def _task_refusal(method: Method, problem: Problem) -> str | None:
    if (task := problem.task.name) in method.tasks:
        return None
    fix = f"If it can do that too, add {task!r} to its 'tasks'"
    fix = "Use panel, boosted, tree or dime" if is_built_in(type(method)) else fix
    return f"it does {' and '.join(method.tasks)} only, and this is {task}. {fix}."


def check_declarations(kind: type[Method]) -> None:
    if kind.ignores_budget and kind.settle is not Method.settle:
        raise InputError(f"{kind.__name__}.settle() depends on the budget. Remove 'ignores_budget'.")
    if isinstance(kind.tasks, str) or not kind.tasks or not set(kind.tasks) <= set(BOTH_TASKS):
        raise InputError(f"{kind.__name__}.tasks has to be a tuple of one or both of {BOTH_TASKS}, not {kind.tasks!r}.")
    citation: object = kind.citation
    if not isinstance(citation, str) or citation.strip()[:1] not in "@%" or citation.count("{") != citation.count("}"):
        raise InputError(f"{kind.__name__}.citation has to be BibTeX, such as '@article{{key, title = {{...}}}}'.")
