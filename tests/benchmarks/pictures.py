"""Goals on pictures, measured in this process with the numbers that a sweep would give."""

import io
import time

import numpy as np
import safetensors.torch
import torch

import afaray
from afaray.data.backbones import DEFAULT_BACKBONE, backbone_path, load_backbone
from afaray.data.imagenette import IMAGENETTE, SHAPE
from afaray.data.photographs import read_picture
from afaray.methods.fitting import fit_method
from afaray.methods.gdfs import Gdfs
from afaray.models.images.resnet import ResNet
from afaray.problem import Budget
from afaray.problem.predictions import probabilities_at
from tests.problems import built_in, training_data

PUBLISHED_GDFS = {10: 0.871, 20: 0.944, 30: 0.964}
IN_IMAGENET = [0, 217, 482, 491, 497, 566, 569, 571, 574, 701]


def needing_data(measure):
    def rows():
        try:
            return list(measure())
        except afaray.InputError as error:
            return [("skipped", "", str(error))]

    return rows


def gdfs_mnist():
    dataset, budget, started = built_in("mnist"), Budget(30), time.process_time()
    fitted = fit_method(Gdfs(), training_data(dataset), budget)
    seconds, test = time.process_time() - started, dataset.split(0).test
    played, lengths = fitted.play(test, budget), torch.tensor(list(PUBLISHED_GDFS))
    own = probabilities_at(fitted.classifier(budget), dataset.problem, test, played, lengths)
    right = own.argmax(2) == test.labels[:, None]
    for (length, published), accuracy in zip(PUBLISHED_GDFS.items(), right.float().mean(0), strict=True):
        yield f"own accuracy after {length} pixels", f"{published - 0.02:.3f}", f"{accuracy:.3f}"
    yield "CPU-seconds of training, the shared classifier's too", "3,600", f"{seconds:,.0f}"


def backbones():
    """Our ResNet under each model's own ImageNet head, which a wrong layer would bring down to chance."""
    source = IMAGENETTE.load()
    index = np.flatnonzero(source.is_test)
    index, files = index[:: len(index) // 40][:40], list(source.files.values())
    pixels = torch.from_numpy(np.stack([read_picture(io.BytesIO(files[row]), SHAPE[1]) for row in index]))
    for name, head in ((DEFAULT_BACKBONE, "fc"), ("microsoft/resnet-50", "classifier.1")):
        network, stored = ResNet(load_backbone(name).weights), safetensors.torch.load_file(backbone_path(name))
        features = torch.cat([network.features(picture.view(1, *SHAPE)) for picture in pixels])
        guesses = (features @ stored[f"{head}.weight"].T + stored[f"{head}.bias"]).argmax(1).numpy()
        right = (guesses == np.array(IN_IMAGENET)[source.labels[index]]).sum()
        yield f"right among 1,000 classes, {name}", "most", f"{right} of {len(index)}"


GOALS = {measure.__name__: needing_data(measure) for measure in (gdfs_mnist, backbones)}
