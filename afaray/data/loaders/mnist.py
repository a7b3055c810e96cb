"""MNIST and FashionMNIST as the thesis uses them: the 60,000 training images alone, with pixels from 0 to 1."""

from pathlib import Path

import numpy as np

from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.loaders.common import GITHUB, content, defaults, matrix_table
from afaray.data.source import Table
from afaray.data.stored import File, Shape, Stored

_UNSIGNED_BYTES = b"\0\0\x08"
_BUDGETS = (10, 20, 30)


def _read_idx(path: Path) -> np.ndarray:
    stored = content(path)
    if not stored.startswith(_UNSIGNED_BYTES):
        raise ValueError(f"{path.name} is not an IDX file of bytes")
    n_axes = stored[3]
    return np.frombuffer(stored, np.uint8, offset=4 + 4 * n_axes).reshape(np.frombuffer(stored, ">u4", n_axes, 4))


def _read(images: Path, labels: Path) -> Table:
    pixels = _read_idx(images)
    return matrix_table(pixels.reshape(len(pixels), -1) / np.float32(255), _read_idx(labels), "pixel")


def _stored(name: str, url: str, class_counts: list[int]) -> Stored[Table]:
    names = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
    files = tuple(File(f"{file}.gz", f"{url}/{file}.gz", (file,)) for file in names)
    return Stored(name, files, _read, (Shape.of(784, class_counts),))


MNIST = _stored(
    "mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist",
    [5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949],
)
FASHION_MNIST = _stored("fashion_mnist", f"{GITHUB}/zalandoresearch/fashion-mnist/master/data/fashion", [6000] * 10)


def mnist(_: Params) -> Recipe:
    return Recipe(MNIST.load(), defaults(), _BUDGETS)


def fashion_mnist(_: Params) -> Recipe:
    return Recipe(FASHION_MNIST.load(), defaults(), _BUDGETS)
