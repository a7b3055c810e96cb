"""Imagenette: ten easy classes of ImageNet, bought in 196 patches."""

import math
import tarfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from afaray.data.backbones import DEFAULT_BACKBONE, is_own_file, load_backbone
from afaray.data.dataset import Recipe
from afaray.data.generator import Params
from afaray.data.options import Options
from afaray.data.photographs import Photographs
from afaray.data.source import Header
from afaray.data.stored import File, Shape, Stored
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

    def from_folder(self, folder: Path) -> Self:
        if not is_own_file(self.backbone):
            return self
        return self.model_copy(update={"backbone": str(folder / Path(self.backbone).expanduser())})


def _read(archive: Path) -> Photographs:
    files = _files(archive)
    sides, folders = np.array([key[:2] for key in files]).T
    classes, labels = np.unique(folders, return_inverse=True)
    for side, fewest in zip(_SIDES, (3, 1), strict=True):
        counts = np.bincount(labels[sides == side], minlength=len(classes))
        if counts.min() < fewest:
            raise ValueError(f"{side}/{classes[counts.argmin()]} has {counts.min()} pictures, and needs {fewest}")
    columns = tuple(f"{colour}_{y}_{x}" for colour in "rgb" for y in range(SHAPE[1]) for x in range(SHAPE[2]))
    names = tuple(_CLASSES.get(name, name) for name in classes.tolist())
    named = {f"{'/'.join(key)} in {archive}": contents for key, contents in files.items()}
    return Photographs(Header(columns, (None,) * len(columns), names), named, labels.astype(np.int64), sides == "val")


def _files(archive: Path) -> dict[tuple[str, ...], bytes]:
    """Each picture's contents by (side, class, file name), in that order."""
    files = {}
    with tarfile.open(archive) as members:
        for member in members:
            path = PurePosixPath(member.name)
            key = path.parts[-3:]
            is_picture = path.suffix.lower() in (".jpeg", ".jpg", ".png") and not path.name.startswith(".")
            if is_picture and len(key) == 3 and key[0] in _SIDES and (file := members.extractfile(member)):
                files[key] = file.read()
    if not files:
        raise ValueError("it holds no pictures at train/CLASS/ or val/CLASS/")
    return dict(sorted(files.items()))


_ARCHIVE = File(
    "imagenette2-320.tgz",
    "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-320.tgz",
    ("imagenette2.tgz", "imagenette2-160.tgz", "imagenette2-224-subset.tgz"),
)
IMAGENETTE = Stored("imagenette", (_ARCHIVE,), _read, (Shape(math.prod(SHAPE), 13_394, len(_CLASSES)),))


def imagenette(params: ImagenetteParams) -> Recipe:
    source = IMAGENETTE.load()
    image = Image(SHAPE, PATCH, load_backbone(params.backbone))
    source = replace(source, header=replace(source.header, image=image))
    source.pixels(np.arange(1))  # without the extra, fail here and not in a worker
    return Recipe(source, Options(groups=image.groups(source.header.columns), group_cost="mean"), (5, 10, 15))
