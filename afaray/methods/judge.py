"""The judge: the one predictor that scores every method's purchases."""

import inspect
from typing import Any

from afaray.errors import InputError, unknown
from afaray.methods.contexts import TrainingContext
from afaray.methods.contract import Pretraining, SharedClassifier
from afaray.methods.state import State, unpack
from afaray.models.predictors.blend import BUILT_IN, ESTIMATOR, LINEAR, TREES, Blend, train_blend
from afaray.models.predictors.contract import Predictor
from afaray.models.predictors.scikit_learn import estimator_task
from afaray.problem import Problem

AUTO = "auto"
_PLUG_IN = "plug_in"


class Judge(Pretraining):
    """Any judge but `auto`, which is the shared classifier's stage on complete rows."""

    name = "judge"
    purpose = SharedClassifier.purpose
    version = SharedClassifier.version

    class Settings(Pretraining.Settings):
        identity: str
        """All that tells this judge from another."""

    def __init__(self, choice: Any, identity: str) -> None:
        super().__init__(identity=f"{identity} {getattr(choice, 'version', '')}")
        self._choice = choice

    def train(self, context: TrainingContext) -> State:
        choice, given = self._choice, (context.problem, context.train, context.validation, context.generator)
        if isinstance(choice, str):
            state = BUILT_IN[choice].train(*given)
            context.notes.curves["validation_loss"] = state.pop("curve", [])
            return state
        if (kind := predictor_class(choice)) is None:
            return train_blend([ESTIMATOR], *given, choice)
        if not isinstance(state := kind.train(*given), dict):
            raise InputError(f"The judge's {kind.__name__}.train() returned a {type(state).__name__}, not a dict.")
        return {_PLUG_IN: f"{kind.__module__}:{kind.__name__}", "state": state}


def judge_stage(choice: Any, identity: str = "") -> Pretraining:
    """`choice` is a built-in judge's name, a subclass of `Predictor` or a scikit-learn estimator."""
    if isinstance(choice, str):
        if choice not in BUILT_IN:
            raise InputError(unknown("judge", choice, BUILT_IN))
        return SharedClassifier() if choice == AUTO else Judge(choice, choice)
    if not (inspect.isclass(choice) and issubclass(choice, Predictor)):
        estimator_task(choice)
    elif missing := sorted(choice.__abstractmethods__):
        raise InputError(f"{choice.__name__} has to define {missing[0]}().")
    elif inspect.isfunction(inspect.getattr_static(choice, "train")):
        raise InputError(f"{choice.__name__}.train() is called on the class. Put @classmethod above it.")
    return Judge(choice, identity)


def check_judge_fits(choice: Any, problem: Problem) -> None:
    reads_tables = choice in (TREES, LINEAR) if isinstance(choice, str) else not inspect.isclass(choice)
    if problem.needs_backbone and reads_tables:
        raise InputError("this judge reads tables, not photographs. Leave out 'judge', and a network judges them.")
    if (kind := predictor_class(choice)) and (task := problem.task.name) not in getattr(kind, "tasks", (task,)):
        raise InputError(f"this judge is not for {task}. If it can do that too, add {task!r} to its 'tasks'.")
    if not isinstance(choice, str | type) and (task := estimator_task(choice)) != problem.task.name:
        raise InputError(f"this judge is for {task}, and the data set is {problem.task.name}. Choose another.")


def predictor_class(choice: Any) -> type[Predictor] | None:
    """The user's class, which a stored judge of this choice needs beside its state."""
    return choice if isinstance(choice, type) and issubclass(choice, Predictor) else None


def plug_in_of_judge(state: State) -> str | None:
    """`module:Class`, for messages alone."""
    return state.get(_PLUG_IN)


def stored_judge(problem: Problem, blob: bytes, kind: type[Predictor] | None = None) -> Predictor:
    """The judge or a shared predictor, from its stage. `kind` is the user's class, if it is theirs."""
    state = unpack(blob)
    if plug_in_of_judge(state) is None:
        return Blend(problem, state)
    assert kind is not None
    return kind(problem.copy(), state["state"])
