"""MNIST and FashionMNIST as the thesis uses them: the 60,000 training images alone, with pixels from 0 to 1."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.loaders.common import GITHUB, matrix_table
from afaray.data.options import Options
from afaray.data.source import Table
from afaray.data.stored import File, Shape, Stored, content
from afaray.problem.image import Image

_UNSIGNED_BYTES = b"\0\0\x08"
_SHAPE = (1, 28, 28)


class Patches(Params):
    patch: Literal[1, 2, 4, 7, 14] = 1
    """The side, in pixels, of the square that one action reveals."""


def _read_idx(path: Path) -> np.ndarray:
    stored = content(path)
    if not stored.startswith(_UNSIGNED_BYTES):
        raise ValueError(f"{path.name} is not an IDX file of bytes")
    n_axes = stored[3]
    return np.frombuffer(stored, np.uint8, offset=4 + 4 * n_axes).reshape(np.frombuffer(stored, ">u4", n_axes, 4))


def _read(images: Path, labels: Path) -> Table:
    pixels = _read_idx(images)
    if pixels.shape[1:] != _SHAPE[1:]:
        raise ValueError(f"{images.name} does not hold pictures of 28 by 28 pixels")
    return matrix_table(pixels.reshape(len(pixels), -1) / np.float32(255), _read_idx(labels), "pixel")


def _stored(name: str, url: str, class_counts: list[int], *digests: str) -> Stored[Table]:
    names = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
    files = tuple(
        File(f"{file}.gz", f"{url}/{file}.gz", (file,), digest) for file, digest in zip(names, digests, strict=True)
    )
    return Stored(name, files, _read, (Shape.of(784, class_counts),))


MNIST = _stored(
    "mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist",
    [5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949],
    "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
)
FASHION_MNIST = _stored(
    "fashion_mnist",
    f"{GITHUB}/zalandoresearch/fashion-mnist/b2617bb6d3ffa2e429640350f613e3291e10b141/data/fashion",
    [6000] * 10,
    "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
)


def _recipe(table: Table, patch: int) -> Recipe:
    image = Image(_SHAPE, patch)
    table = replace(table, header=replace(table.header, image=image))
    if patch == 1:
        return Recipe(table, Options(), (10, 20, 30))
    options = Options(groups=image.groups(table.header.columns), group_cost="mean")
    return Recipe(table, options, (1, 2, 3) if patch == 14 else (3, 5, 10))


def mnist(params: Patches) -> Recipe:
    return _recipe(MNIST.load(), params.patch)


def fashion_mnist(params: Patches) -> Recipe:
    return _recipe(FASHION_MNIST.load(), params.patch)
