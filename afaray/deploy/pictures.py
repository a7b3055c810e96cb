"""Photographs as the rows of a later table."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from afaray.deploy.contents import unlabelled
from afaray.errors import InputError, unknown
from afaray.problem import Problem, Rows

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


def read_pictures(problem: Problem, source: Any, labelled: bool) -> tuple[Rows, pd.Index]:
    """`source` is a folder, a list of files, or bytes [pictures, channels, height, width]."""
    assert problem.image is not None
    shape, files = problem.image.shape, _files(source)
    if files is not None:
        from afaray.data.photographs import read_picture

        source = np.stack([np.asarray(read_picture(file, side=shape[1])) for file in files])
    elif labelled:
        raise InputError("Give a folder of pictures, with a folder for each class in it.")
    values = np.asarray(source)
    if values.dtype != np.uint8 or not values.size or values.shape[1:] not in (shape, (len(problem.columns),)):
        raise InputError(
            f"This policy reads pictures. Give files, a folder of them, or a uint8 array [pictures, "
            f"{', '.join(map(str, shape))}], not {values.dtype} of shape {list(values.shape)}."
        )
    rows = unlabelled(torch.tensor(values).flatten(1), torch.ones(len(values), problem.n_actions, dtype=torch.bool))
    if files is None:
        return rows, pd.RangeIndex(len(rows))
    if labelled:
        rows = replace(rows, labels=torch.tensor([_label(problem, file) for file in files]))
    return rows, pd.Index(map(str, files))


def _files(source: Any) -> list[Path] | None:
    if isinstance(source, list | tuple) and source and all(isinstance(item, str | PathLike) for item in source):
        return list(map(Path, source))
    if not isinstance(source, Path):
        return None
    found = sorted(source.rglob("[!.]*")) if source.is_dir() else [source]
    if files := [file for file in found if file.suffix.lower() in _SUFFIXES]:
        return files
    raise InputError(f"{source} holds no pictures ({', '.join(_SUFFIXES)}), which is what this policy reads.")


def _label(problem: Problem, file: Path) -> int:
    if file.parent.name not in problem.classes:
        fault = unknown("class", file.parent.name, problem.classes)
        raise InputError(f"{file}: a picture's folder must name its class: {fault}")
    return problem.classes.index(file.parent.name)
