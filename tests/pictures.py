"""Small stand-ins for Imagenette and for its backbone."""

import io
import tarfile

import numpy as np
import PIL.Image
import torch
from torch import nn

from afaray.data.dataset import Dataset, Recipe
from afaray.data.options import Options
from afaray.data.photographs import Photographs
from afaray.data.source import Header
from afaray.problem.image import Backbone, Image

TELLING_PATCH = 5


class Block(nn.Module):
    def __init__(self, narrow, wide, stride, bottleneck):
        super().__init__()
        shapes = [(narrow, wide, 3, stride), (wide, wide, 3, 1)]
        if bottleneck:
            shapes = [(narrow, 4, 1, 1), (4, 4, 3, stride), (4, wide, 1, 1)]
        for number, (before, after, side, step) in enumerate(shapes, 1):
            self.add_module(f"conv{number}", nn.Conv2d(before, after, side, step, side // 2, bias=False))
            self.add_module(f"bn{number}", nn.BatchNorm2d(after))
        self.pairs = list(zip(*[self.children()] * 2, strict=True))
        self.downsample = nn.Identity()
        if narrow != wide:
            self.downsample = nn.Sequential(nn.Conv2d(narrow, wide, 1, stride, bias=False), nn.BatchNorm2d(wide))

    def forward(self, maps):
        inner = maps
        for place, (convolution, norm) in enumerate(self.pairs):
            inner = norm(convolution(inner.relu() if place else inner))
        return (inner + self.downsample(maps)).relu()


def plain_resnet(bottleneck=False):
    """A narrow ResNet of torch's own layers, with random weights under timm's names."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network, widths = nn.Sequential(), [8, 8, 12, 16, 20]
        stem = [nn.Conv2d(3, 8, 7, 2, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        for name, layer in zip(("conv1", "bn1", "relu", "pool"), stem, strict=True):
            network.add_module(name, layer)
        for stage in range(1, 5):
            first = Block(widths[stage - 1], widths[stage], min(stage, 2), bottleneck)
            network.add_module(
                f"layer{stage}", nn.Sequential(first, Block(widths[stage], widths[stage], 1, bottleneck))
            )
        for name, values in network.state_dict().items():
            if values.ndim == 1:
                values.uniform_(*((0.5, 1.5) if name.endswith(("var", "weight")) else (-0.1, 0.1)))
    return network.eval()


def backbone(network=None):
    weights = (network or plain_resnet()).state_dict()
    return Backbone("small", {name: values.numpy() for name, values in weights.items() if values.ndim})


def saved(pixels, kind="PNG"):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def archive(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as packed:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            packed.addfile(member, io.BytesIO(contents))
    return content.getvalue()


def photographs(n_rows=120):
    """Nine patches of grey noise, of which the sixth is red, green or blue by the class."""
    labels, image = np.arange(n_rows) % 3, Image((3, 48, 48), 16, backbone())
    # The reader keeps the middle 49 of these 56 pixels.
    pixels = np.random.default_rng(0).integers(90, 160, (n_rows, 56, 56, 3), np.uint8)
    pixels[np.arange(n_rows), 22:34, 38:50, labels] = 255
    columns = tuple(map(str, range(3 * 48 * 48)))
    files = {str(row): saved(picture) for row, picture in enumerate(pixels)}
    header = Header(columns, (None,) * len(columns), ("red", "green", "blue"), image)
    source = Photographs(header, files, labels, np.arange(n_rows) < n_rows // 4)
    return Dataset(Recipe(source, Options(empty="impute", groups=image.groups(columns), group_cost="mean")))
