"""Which part of a policy goes where in its file."""

import json
import warnings
from collections.abc import Callable
from typing import Any

from afaray.deploy.container import seal, unseal
from afaray.deploy.contents import Contents, Player, Witness, code_versions
from afaray.deploy.experience import Experience
from afaray.deploy.header import Header, MethodRecord
from afaray.deploy.likely_results import LikelyResults
from afaray.deploy.seen_rows import SeenRows
from afaray.deploy.source_mark import SourceMark
from afaray.deploy.stored_problem import problem_from, problem_parts
from afaray.deploy.sweep_rows import SweepRows
from afaray.errors import InputError
from afaray.methods.contexts import SHARED_CLASSIFIER
from afaray.methods.contract import Method
from afaray.methods.fitting import Fitted
from afaray.methods.judge import plug_in_of_judge
from afaray.methods.registry import built_in_methods
from afaray.methods.state import PickledState, State, pack, unpack
from afaray.models.predictors.contract import Predictor
from afaray.problem import Budget
from afaray.problem.decisions import Decision

# The keys of the arrays, for each part that is stored field by field.
_PARTS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "experience": (Experience, ("n_rows", "counts", "low", "high", "codes")),
    "witness": (Witness, ("values", "actions", "probabilities")),
    "sweep_rows": (SweepRows, ("digest", "ranks", "blocked", "drawn")),
    "source": (SourceMark, ("n_rows", "checksums")),
    "seen_rows": (SeenRows, ("marks", "bits", "chance")),
    "likely_results": (LikelyResults, ("edges", "shares", "loadings")),
}


def to_bytes(contents: Contents) -> bytes:
    player, fitted, method = contents.player, contents.player.fitted, contents.player.fitted.method
    problem, problem_arrays = problem_parts(fitted.problem)
    header = Header(
        method=MethodRecord(
            name=method.name,
            plug_in=plug_in_of(method),
            settings=method.settings.model_dump(mode="json"),
            carries_rows=method.carries_rows,
        ),
        code=contents.code,
        seed=fitted.seed,
        budget=player.budget.limit,
        alpha=player.budget.alpha,
        classifier="own" if player.judge is None else "judge",
        class_weights=player.decision.class_weights,
        threshold=player.decision.threshold,
        quantiles=player.decision.quantiles,
        problem=problem,
        reading=contents.reading,
        origin=contents.origin,
        scores=contents.scores,
        currency=contents.currency,
        cautions=contents.cautions,
        flow_chart=contents.flow_chart,
    )

    def opened(blob: bytes | None) -> State | None:
        try:
            return None if blob is None else unpack(blob, allow_pickle=False)
        except PickledState:
            raise InputError(
                f"{method.name} cannot be exported: its train() returns objects that only a pickle can hold. "
                "Return tensors, NumPy arrays and JSON values, such as a network's state_dict()."
            ) from None

    # Without injected missingness the judge is the shared classifier, and is stored once.
    judge_is_shared = player.judge is not None and player.judge == fitted.pretrained.get(SHARED_CLASSIFIER)
    state = {
        "problem": problem_arrays,
        "pretrained": {name: opened(blob) for name, blob in fitted.pretrained.items()},
        "trained": opened(fitted.trained),
        "judge": None if judge_is_shared else judge_state(player.judge),
    }
    for name, (_, keys) in _PARTS.items():
        state[name] = (part := getattr(contents, name)) and {key: getattr(part, key) for key in keys}
    return seal(header.model_dump(mode="json", by_alias=True), state)


def judge_state(judge: bytes | None) -> State | None:
    try:
        return None if judge is None else unpack(judge, allow_pickle=False)
    except PickledState:
        raise InputError(
            "This judge cannot be exported: it holds objects that only a pickle can store, and a policy file holds "
            "none. Use a built-in judge, a scikit-learn classifier that skops trusts, or the method's own classifier."
        ) from None


def from_bytes(
    blob: bytes, name: str, plug_in: type[Method] | None = None, judge: type[Predictor] | None = None
) -> Contents:
    """`name` is for messages. A file names its method but never says what to import."""
    text, state = unseal(blob, name)
    try:
        header = Header.model_validate_json(json.dumps(text))
        method = _method(header.method, name, plug_in)
        contents = _contents(header, state, method, _judge_class(state["judge"], name, judge))
        if refusal := method.refusal(contents.problem):
            raise InputError(f"{name}: {method.name} cannot run here: {refusal}")
        if contents.player.judge is not None:
            contents.player.classifier()  # a model that cannot be read should fail here
        same_code = not (plug_in_of(method) or contents.player.judge_class) and contents.code == code_versions(method)
        unchanged = same_code or contents.witness.recognises(contents.player)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} does not fit the installed code ({type(error).__name__}: {error}). "
            "If it holds a plug-in, give the class as it was at the export. Otherwise export it again."
        ) from error
    if not unchanged:
        changed = f"{method.name} or its judge" if contents.player.judge_class else method.name
        warnings.warn(
            f"{changed} has changed since afaray {contents.code.afaray} exported {name}, and no longer acts as "
            "it did then. Its stored scores may not hold: check it with `afaray evaluate`, or export it again.",
            stacklevel=3,
        )
    return contents


def _contents(header: Header, state: State, method: Method, judge_class: type[Predictor] | None) -> Contents:
    def packed(part: State | None) -> bytes | None:
        return None if part is None else pack(part)

    fitted = Fitted(
        method,
        problem_from(header.problem, state["problem"]),
        header.seed,
        {name: pack(part) for name, part in state["pretrained"].items()},
        packed(state["trained"]),
    )
    judge = None if header.classifier == "own" else packed(state["judge"]) or fitted.pretrained[SHARED_CLASSIFIER]
    parts: dict[str, Any] = {name: state.get(name) and kind(**state[name]) for name, (kind, _) in _PARTS.items()}
    decision = Decision(header.class_weights, header.threshold, header.quantiles)
    return Contents(
        player=Player(fitted, Budget(header.budget, header.alpha), judge, decision, judge_class),
        code=header.code,
        reading=header.reading.with_edition(),
        currency=header.currency,
        cautions=header.cautions,
        origin=header.origin,
        scores=header.scores,
        flow_chart=header.flow_chart,
        **parts,
    )


def _method(record: MethodRecord, name: str, kind: type[Method] | None) -> Method:
    if kind is not None and not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"method must be the plug-in's class, a subclass of afaray.Method, not {kind!r}.")
    if kind is None and record.plug_in is not None:
        own_class = record.plug_in.partition(":")[2]
        raise InputError(
            f"{name} holds the plug-in {record.plug_in}, and a policy file holds no code. "
            f"Add --plug-in FILE.py:{own_class}, or in Python load_policy(file, method={own_class})."
        )
    if (kind := kind or built_in_methods().get(record.name)) is None:
        raise InputError(f"{name} holds the method {record.name!r}, which this afaray lacks. Upgrade afaray.")
    if kind.name != record.name:
        raise InputError(f"{name} holds the method {record.name!r}, not {kind.name!r}.")
    return kind(**dict(kind.Settings.model_validate_json(json.dumps(record.settings))))


def _judge_class(state: State | None, name: str, kind: type[Predictor] | None) -> type[Predictor] | None:
    if kind is not None and not (isinstance(kind, type) and issubclass(kind, Predictor)):
        raise InputError(f"judge must be the judge's class, a subclass of afaray.Predictor, not {kind!r}.")
    if (plug_in := plug_in_of_judge(state or {})) is None:
        return None
    if kind is None:
        own_class = plug_in.partition(":")[2]
        raise InputError(
            f"{name} predicts with the judge {plug_in}, and a policy file holds no code. "
            f"Add --judge FILE.py:{own_class}, or in Python load_policy(file, judge={own_class})."
        )
    return kind


def plug_in_of(method: Method) -> str | None:
    """`module:Class`, or None for a built-in method."""
    kind = type(method)
    return None if built_in_methods().get(kind.name) is kind else f"{kind.__module__}:{kind.__name__}"
