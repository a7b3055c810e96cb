"""Checks a user's keys against a model, and amounts to spend."""

import json
import math
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from afaray.errors import InputError, unknown

_PERCENTAGE = re.compile(r"(\d+\.?\d*|\.\d+)\s*%")
_QUOTED_VALUE = re.compile(r"-?[\d.]+(e-?\d+)?|true|false", re.IGNORECASE)

Model = TypeVar("Model", bound=BaseModel)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def checked_amount(value: Any) -> float | str:
    if is_number(value) and value >= 0:
        return abs(float(value))
    if isinstance(value, str):
        text = value.strip().lower()
        share = _PERCENTAGE.fullmatch(text)
        if text == "all" or (share and float(share[1]) <= 100):
            return text
    raise InputError(
        f"{value!r} is not an amount to spend. Give a number from 0 up, a share up to 100 % such as \"25%\", or 'all'."
    )


def resolve_amount(amount: float | str, price_of_everything: float) -> float:
    """In cost units. Twelve digits make "25%" of 20 the same budget as 5."""
    if isinstance(amount, str):
        amount = price_of_everything * (1 if amount == "all" else float(amount.rstrip("% ")) / 100)
    return float(f"{amount:.12g}")


def validated(model: type[Model], content: Any) -> Model:
    """`content` as a `model`, or an InputError with the place of its first fault."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise _first_fault(error) from None


def validated_params(model: type[Model], params: dict[str, Any]) -> Model:
    """Like `validated`, by the rules for JSON: a list may fill a tuple, and text a path."""
    for key in params:
        if key not in model.model_fields:
            raise InputError(unknown("setting", key, sorted(model.model_fields)), (key,))
    try:
        return model.model_validate_json(json.dumps(params))
    except ValidationError as error:
        raise _first_fault(error) from None


def _is_mismatch(fault: Any) -> bool:
    return fault["type"] == "model_type" or fault["loc"][-1:] == ("str",)


def _first_fault(error: ValidationError) -> InputError:
    # Where a key takes several forms, a fault inside one says more than the mismatch with another.
    fault = min(error.errors(), key=_is_mismatch)
    place, cause = fault["loc"], fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(str(cause), (*place, *cause.place))
    if fault["type"] == "missing":
        return InputError(f"the key {place[-1]!r} is required.", place)
    if fault["type"] == "too_short":
        return InputError("this list is empty. Give at least one value.", place)
    if fault["type"] in ("model_type", "dict_type"):
        return InputError(f"expected a mapping of keys to values, not {fault['input']!r}.", place)
    quoted = isinstance(fault["input"], str) and _QUOTED_VALUE.fullmatch(fault["input"])
    if quoted and fault["type"] in ("float_type", "int_type", "bool_type"):
        return InputError(f"{fault['input']!r} is in quotes, which make it text. Remove them.", place)
    return InputError(f"{fault['msg'].replace('Input should', 'it must', 1)}, not {fault['input']!r}.", place)
