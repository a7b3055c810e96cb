"""One entry as many: its `params`, each combination of its `vary`, and the candidates of its `tune`."""

import itertools
import json
import math
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from afaray.data.validation import validated, validated_params
from afaray.errors import InputError, Place, unknown
from afaray.sweep.spec.document import Document
from afaray.sweep.spec.schema import Entry

_MOST_VARIANTS = 10_000
MOST_CANDIDATES = 10_000

AnEntry = TypeVar("AnEntry", bound=Entry)
ParamGrid = Mapping[str, Sequence[Any]]


def entry_params(model: Any, entry: Entry) -> Any:
    try:
        return validated_params(model, entry.params)
    except InputError as error:
        varied = bool(error.place) and error.place[0] in entry.vary
        raise InputError(str(error), ("vary" if varied else "params", *error.place)) from None


def variants(entry: AnEntry, own_keys: Any) -> Iterator[tuple[str, AnEntry]]:
    """Each combination's label suffix and entry. A varied key is one of `own_keys`, or else a parameter."""
    for key in sorted(entry.vary):
        if key in entry.params or (key in own_keys and key in entry.model_fields_set):
            raise InputError(f"{key!r} is both fixed and varied. Keep one.", ("vary", key))
    if math.prod(map(len, entry.vary.values())) > _MOST_VARIANTS:
        raise InputError(f"that is over {_MOST_VARIANTS:,} combinations. Vary fewer values.", ("vary",))
    for chosen in _combinations(entry.vary):
        fields = entry.model_dump(exclude_unset=True)
        fields |= {key: value for key, value in chosen.items() if key in own_keys}
        fields["params"] = entry.params | {key: value for key, value in chosen.items() if key not in own_keys}
        try:
            variant = validated(type(entry), fields)
        except InputError as error:
            raise InputError(str(error), ("vary", *error.place)) from None
        yield (f"[{','.join(f'{key}={_shown(value)}' for key, value in chosen.items())}]" if chosen else ""), variant


def _combinations(grid: ParamGrid) -> list[dict[str, Any]]:
    # scikit-learn's ParameterGrid does the same, but importing it would add 0.9 s to the 3 s of `afaray plan`.
    keys = sorted(grid)
    return [dict(zip(keys, values, strict=True)) for values in itertools.product(*(grid[key] for key in keys))]


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def check_labels(planned: Sequence[Any], document: Document) -> None:
    first_place: dict[str, Place] = {}
    for item in planned:
        if item.label in first_place:
            fix = (
                "Vary each value once."
                if first_place[item.label] == item.place
                else "Give one of them another 'label'."
            )
            raise document.error(f"duplicate label {item.label!r}. {fix}", (*item.place, "label"))
        first_place[item.label] = item.place


def candidate_params(tune: Any, named_grids: Mapping[str, ParamGrid], fixed: Collection[str]) -> list[dict[str, Any]]:
    """What each candidate sets besides the `fixed` settings, which a named grid leaves alone."""
    samples = None
    # A method may have a setting called `samples` too; in a grid that one has a list.
    if isinstance(tune, dict) and not isinstance(tune.get("samples", []), list):
        tune = dict(tune)
        samples = tune.pop("samples")
        if type(samples) is not int or samples < 1:
            raise InputError(f"{samples!r} is not a number of samples. Give a whole number from 1 up.", ("samples",))
        tune = tune or "default"
    if isinstance(tune, dict) and set(tune) == {"grid"} and not isinstance(tune["grid"], list):
        tune = tune["grid"]
    grid = _named(tune, named_grids, fixed) if isinstance(tune, str) else _checked(tune, fixed)
    keys = sorted(grid)
    size = math.prod(len(grid[key]) for key in keys)
    if min(size, samples or size) > MOST_CANDIDATES:
        raise InputError(f"that is over {MOST_CANDIDATES:,} candidates. Draw some of them: 'samples: 20'.")
    if samples is None or samples >= size:
        return _combinations(grid)
    # One fixed sequence: every seed tries the same candidates, and more samples keep those that are trained already.
    draw, places = random.Random(0), dict[tuple[int, ...], None]()
    while len(places) < samples:
        places[tuple(int(draw.random() * len(grid[key])) for key in keys)] = None
    return [{key: grid[key][index] for key, index in zip(keys, place, strict=True)} for place in places]


def _named(name: str, named_grids: Mapping[str, ParamGrid], fixed: Collection[str]) -> ParamGrid:
    if name not in named_grids:
        raise InputError(unknown("grid", name, named_grids) + " Or write one out: {setting: [values]}.")
    return {key: values for key, values in named_grids[name].items() if key not in fixed}


def _checked(grid: Any, fixed: Collection[str]) -> ParamGrid:
    if not isinstance(grid, dict) or not grid:
        raise InputError(f"{grid!r} is not a grid. Give 'default', or {{setting: [values]}}.")
    for key, values in grid.items():
        if key in fixed:
            raise InputError(f"{key!r} is tuned, but also fixed or varied. Keep one.", (key,))
        if not isinstance(values, list) or not values:
            raise InputError(f"give a list of the values to try, not {values!r}.", (key,))
    return grid
