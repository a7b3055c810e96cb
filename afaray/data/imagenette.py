"""Imagenette: ten easy classes of ImageNet, bought in 196 patches."""

import gzip
import tarfile
import zlib
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np

from afaray.data.backbones import DEFAULT_BACKBONE, load_backbone
from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.options import Options
from afaray.data.photographs import Photographs
from afaray.data.source import Header
from afaray.errors import InputError
from afaray.problem.image import Image

SHAPE = (3, 224, 224)
PATCH = 16
_SIDES = ("train", "val")
_CLASSES = {
    "n01440764": "tench",
    "n02102040": "English springer",
    "n02979186": "cassette player",
    "n03000684": "chain saw",
    "n03028079": "church",
    "n03394916": "French horn",
    "n03417042": "garbage truck",
    "n03425413": "gas pump",
    "n03445777": "golf ball",
    "n03888257": "parachute",
}


class ImagenetteParams(Params):
    backbone: str = DEFAULT_BACKBONE
    """A ResNet on the model hub, such as microsoft/resnet-50, or the path of its .safetensors file."""


def imagenette(archive: Path, params: ImagenetteParams, data_folder: Path) -> Recipe:
    image = Image(SHAPE, PATCH, load_backbone(params.backbone, data_folder))
    files = _read(archive)
    sides, folders = np.array([key[:2] for key in files]).T
    classes, labels = np.unique(folders, return_inverse=True)
    for side, fewest in zip(_SIDES, (3, 1), strict=True):
        counts = np.bincount(labels[sides == side], minlength=len(classes))
        if counts.min() < fewest:
            raise InputError(
                f"{archive} has {counts.min()} pictures in {side}/{classes[counts.argmin()]}. "
                "Each class needs 3 in train and 1 in val: get the archive again."
            )
    columns = tuple(f"{colour}_{y}_{x}" for colour in "rgb" for y in range(SHAPE[1]) for x in range(SHAPE[2]))
    header = Header(
        columns, (None,) * len(columns), tuple(_CLASSES.get(name, name) for name in classes.tolist()), image=image
    )
    named = {f"{'/'.join(key)} in {archive}": contents for key, contents in files.items()}
    source = Photographs(header, named, labels.astype(np.int64), sides == "val")
    source.pixels(np.arange(1))  # without the extra, fail here and not in a worker
    return Recipe(source, Options(empty="impute", groups=image.groups(columns), group_cost="mean"), (5, 10, 15))


def count_pictures(archive: Path) -> dict[str, list[int]]:
    """For `train` and `val`, the number of pictures of each class, in the order of the folders' names."""
    counts = Counter(key[:2] for key in _read(archive))
    return {side: [count for (own, _), count in counts.items() if own == side] for side in _SIDES}


def _read(archive: Path) -> dict[tuple[str, ...], bytes]:
    """Each picture's contents by (side, class, file name), in that order."""
    files = {}
    try:
        with tarfile.open(archive) as members:
            for member in members:
                path = PurePosixPath(member.name)
                key = path.parts[-3:]
                is_picture = path.suffix.lower() in (".jpeg", ".jpg", ".png") and not path.name.startswith(".")
                if is_picture and len(key) == 3 and key[0] in _SIDES and (file := members.extractfile(member)):
                    files[key] = file.read()
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{archive} is damaged or cut short ({cause}). Delete it and get it again.") from None
    if not files:
        raise InputError(f"{archive} holds no pictures at train/CLASS/ or val/CLASS/. Delete it and get it again.")
    return dict(sorted(files.items()))
