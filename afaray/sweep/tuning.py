"""Turns a method's `tune` into the settings of its candidates."""

import itertools
import math
import random
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from afaray.errors import InputError, unknown

MOST_CANDIDATES = 10_000

Grid = Mapping[str, Sequence[Any]]


def candidate_params(tune: Any, named_grids: Mapping[str, Grid], fixed: Collection[str]) -> list[dict[str, Any]]:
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
        return [dict(zip(keys, values, strict=True)) for values in itertools.product(*(grid[key] for key in keys))]
    # One fixed sequence: every seed tries the same candidates, and more samples keep those that are trained already.
    draw, places = random.Random(0), dict[tuple[int, ...], None]()
    while len(places) < samples:
        places[tuple(int(draw.random() * len(grid[key])) for key in keys)] = None
    return [{key: grid[key][index] for key, index in zip(keys, place, strict=True)} for place in places]


def _named(name: str, named_grids: Mapping[str, Grid], fixed: Collection[str]) -> Grid:
    if name not in named_grids:
        raise InputError(unknown("grid", name, named_grids) + " Or write one out: {setting: [values]}.")
    return {key: values for key, values in named_grids[name].items() if key not in fixed}


def _checked(grid: Any, fixed: Collection[str]) -> Grid:
    if not isinstance(grid, dict) or not grid:
        raise InputError(f"{grid!r} is not a grid. Give 'default', or {{setting: [values]}}.")
    for key, values in grid.items():
        if key in fixed:
            raise InputError(f"{key!r} is tuned, but also fixed or varied. Keep one.", (key,))
        if not isinstance(values, list) or not values:
            raise InputError(f"give a list of the values to try, not {values!r}.", (key,))
    return grid
