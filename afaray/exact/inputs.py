"""Checks on what a caller passes in. Each returns the checked value, or raises InputError."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from afaray.errors import InputError, unknown
from afaray.exact.losses import Loss, cheapest_error, log_loss

Missingness = Callable[[np.ndarray], Mapping[tuple[int, ...], float]]

MOST_OUTCOMES = 4096
# Also the depth of the recursion, which has to fit on Python's stack.
MOST_ACTIONS = 128
MOST_CLASSES = 64
MOST_CELLS = 2**20
_SUM_TOLERANCE = 1e-9


def array(name: str, given: ArrayLike, axes: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """A finite float64 copy. None in `shape` stands for any length above 0."""
    try:
        numbers = np.array(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be an array of numbers with shape [{axes}].") from None
    fits = numbers.ndim == len(shape) and all(
        length > 0 and wanted in (None, length) for length, wanted in zip(numbers.shape, shape, strict=True)
    )
    if not fits:
        wanted = "" if None in shape else f" = {list(shape)}"
        raise InputError(f"{name} must have shape [{axes}]{wanted}, not {list(numbers.shape)}.")
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite, without NaN.")
    return numbers


def number(name: str, given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {given!r}.")
    return float(given)


def steps(given: object) -> float:
    """No limit is infinity."""
    if given is None:
        return math.inf
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < 0:
        raise InputError(f"steps must be a whole number of at least 0, or None for no limit, not {given!r}.")
    return min(int(given), MOST_ACTIONS)


def labels(given: ArrayLike, n_outcomes: int) -> np.ndarray:
    numbers = array("labels", given, "outcomes", (n_outcomes,))
    wrong = numbers[(numbers < 0) | (numbers != numbers.round()) | (numbers >= 2**31)]
    if len(wrong):
        raise InputError(f"labels must be class numbers (0, 1, 2 and so on), not {wrong[0]:g}.")
    return numbers.astype(np.int64)


def probabilities(name: str, given: ArrayLike, axis: str, length: int) -> np.ndarray:
    numbers = array(name, given, axis, (length,))
    if numbers.min() < 0:
        raise InputError(f"{name} must be at least 0, not {numbers.min():g}.")
    if abs(numbers.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, not {numbers.sum():.12g}.")
    return numbers / numbers.sum()


def prices(given: ArrayLike, n_actions: int) -> np.ndarray:
    numbers = array("prices", given, "actions", (n_actions,))
    if numbers.min() <= 0:
        raise InputError(f"prices must be above zero, but action {numbers.argmin()} costs {numbers.min():g}.")
    return numbers


def loss(given: str | ArrayLike, n_classes: int) -> Loss:
    if isinstance(given, str):
        named = {"zero_one": cheapest_error(1 - np.eye(n_classes)), "log": log_loss}
        if given not in named:
            raise InputError(unknown("loss", given, named))
        return named[given]
    error_costs = array("loss", given, "true class, predicted class", (n_classes, n_classes))
    if error_costs.min() < 0:
        raise InputError(f"loss must be at least 0, not {error_costs.min():g}.")
    return cheapest_error(error_costs)


def actions(name: str, given: Collection[int], n_actions: int) -> tuple[int, ...]:
    """Sorted."""
    if not isinstance(given, Iterable):
        raise InputError(f"{name} must be a collection of action numbers, such as (0, 2), not {given!r}.")
    listed = list(given)
    for action in listed:
        if isinstance(action, bool) or not isinstance(action, Integral) or not 0 <= int(action) < n_actions:
            raise InputError(f"{name} names action {action!r}, but the actions are 0 to {n_actions - 1}.")
    if len(set(listed)) < len(listed):
        raise InputError(f"{name} names an action twice: {given!r}. List action numbers, not a flag for each action.")
    return tuple(sorted(int(action) for action in listed))


def refuse_if_too_large(values: np.ndarray, n_classes: int) -> None:
    n_outcomes, n_actions = values.shape
    size = f"it has {n_outcomes:,} outcomes, {n_actions:,} actions and {n_classes:,} classes"
    if n_outcomes > MOST_OUTCOMES or n_actions > MOST_ACTIONS or n_classes > MOST_CLASSES:
        raise _too_large(f"{size}, and the limits are {MOST_OUTCOMES:,}, {MOST_ACTIONS} and {MOST_CLASSES}")
    n_values = sum(len(np.unique(column)) for column in values.T)
    if n_values * n_classes > MOST_CELLS:
        raise _too_large(
            f"{size}; its actions show {n_values:,} values, and values times classes may be {MOST_CELLS:,}"
        )


def mask_chances(rule: Missingness, values: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
    """For each set of blocked actions, its probability [outcomes] given the outcome."""
    if not callable(rule):
        raise InputError(f"missingness must be a function of one outcome's values, not {rule!r}.")
    n_outcomes, n_actions = values.shape
    chances: dict[tuple[int, ...], np.ndarray] = {}
    for outcome, row in enumerate(values):
        answer, name = rule(row.copy()), f"missingness at outcome {outcome}"
        if not isinstance(answer, Mapping) or not answer:
            raise InputError(
                f"{name} must map blocked actions to probabilities, as {{(): 0.5, (1,): 0.5}} does, not {answer!r}."
            )
        n_masks = max(len(answer), len(chances))
        if n_masks * n_outcomes > MOST_CELLS // 4:
            raise _too_large(
                f"it has {n_outcomes:,} outcomes and at least {n_masks:,} masks, and their product may be "
                f"{MOST_CELLS // 4:,}"
            )
        shares = probabilities(f"the probabilities of {name}", list(answer.values()), "masks", len(answer))
        for given, share in zip(answer, shares, strict=True):
            blocked = actions(name, given, n_actions)
            if blocked not in chances:
                chances[blocked] = np.zeros(n_outcomes)
            chances[blocked][outcome] += share
    return chances


def _too_large(size: str) -> InputError:
    return InputError(f"this problem is too large to enumerate: {size}.")
