"""Photographs as a table with one column for each patch, for work that cannot afford every pixel as a float."""

from dataclasses import replace

import torch

from afaray.problem.problem import Problem
from afaray.problem.rows import Rows, Split
from afaray.problem.unmasker import Unmasker

_ROWS_PER_PASS = 64


def one_column_each(problem: Problem) -> Problem:
    """`problem` with each action revealing a single number."""
    n_actions = problem.n_actions
    unmasker = Unmasker([[action] for action in range(n_actions)], n_actions)
    return replace(problem, columns=problem.actions, categories=(None,) * n_actions, unmasker=unmasker)


def as_table(problem: Problem, split: Split) -> tuple[Problem, Split]:
    """Photographs reduced to the mean brightness of each patch. Any other problem is returned as it is."""
    image = problem.image
    if image is None or image.backbone is None:
        return problem, split

    def brightness(rows: Rows) -> Rows:
        means = [image.by_patch(part.float()).mean((3, 4, 5)) for part in rows.values.split(_ROWS_PER_PASS)]
        return replace(rows, values=torch.cat(means).flatten(1).where(rows.available, torch.nan))

    table = replace(one_column_each(problem), image=None)
    return table, Split(brightness(split.train), brightness(split.validation), brightness(split.test))
