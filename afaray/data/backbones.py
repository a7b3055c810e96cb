"""The weights of pretrained ResNets: from the model hub, or from a file of the user's."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import safetensors.torch
from rich.console import Console

from afaray.data.stored import data_folder, offline
from afaray.errors import InputError
from afaray.problem.image import Backbone

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
INSTALL_EXTRA = "Photographs need an extra: pip install 'afaray[images]'."
_FILE = "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PLAIN_RESNET = re.compile(r"(conv1|bn1|layer[1-4]\.\d+\.(conv[123]|bn[123]|downsample\.[01]))\.\w+")
_UNUSED = re.compile(r"fc\..*|classifier\..*|.*num_batches_tracked")


def is_own_file(name: str) -> bool:
    """Whether `name` is the path of a file, and not a model on the hub."""
    return name.endswith(".safetensors")


def backbone_path(name: str) -> Path:
    if is_own_file(name):
        return Path(name).expanduser()
    if not _HUB_NAME.fullmatch(name):
        raise InputError(
            f"the backbone {name!r} is neither a name on the model hub, such as {DEFAULT_BACKBONE}, "
            "nor the path of a .safetensors file."
        )
    return data_folder() / "backbones" / name / _FILE


def fetch_backbone(name: str, console: Console) -> None:
    """Download the weights from the model hub, unless they are there already."""
    path = backbone_path(name)
    if os.path.isfile(path) or is_own_file(name):
        return
    by_hand = f"To do it by hand, save\n  https://huggingface.co/{name}/resolve/main/{_FILE}\n    as {path}"
    if offline():
        raise InputError(f"the backbone {name} could not be downloaded: AFARAY_OFFLINE is set. {by_hand}")
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError(INSTALL_EXTRA) from None
    console.print(f"{name}: fetching {_FILE} from the model hub")
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=data_folder()) as staging:
            arrived = Path(hf_hub_download(name, _FILE, local_dir=staging))
            _weights(arrived, f"{_FILE} of {name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(arrived, path)
    except InputError:
        raise
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        cause = str(error).partition("\n")[0]
        raise InputError(f"the backbone {name} could not be downloaded ({cause}). {by_hand}") from None


def load_backbone(name: str) -> Backbone:
    path = backbone_path(name)
    if not os.path.isfile(path):
        fix = "Download it with 'afaray data imagenette' (for another backbone: 'afaray data --spec SPEC')."
        fix = "Correct the path; a relative one starts from the spec's folder." if is_own_file(name) else fix
        raise InputError(f"the backbone's weights are not at {path.absolute()}. {fix}")
    # An exported policy keeps the name, and has no need of the folders on this machine.
    return Backbone(path.name if is_own_file(name) else name, _weights(path, str(path)))


def _weights(path: Path, known_as: str) -> dict[str, np.ndarray]:
    try:
        stored = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{known_as} cannot be read as safetensors ({error}). Delete it and get it again.") from None
    weights = {_timm_name(key): value.float().numpy() for key, value in stored.items() if not _UNUSED.fullmatch(key)}
    ends = {"conv1.weight", "layer4.0.conv1.weight"}
    if not (ends <= weights.keys() and all(_PLAIN_RESNET.fullmatch(key) for key in weights)):
        raise InputError(
            f"{known_as} is not a plain ResNet as timm, torchvision or transformers save one. "
            f"Use a backbone such as {DEFAULT_BACKBONE} or microsoft/resnet-50."
        )
    return weights


def _timm_name(key: str) -> str:
    """A weight's name in timm and torchvision, given that or its name in transformers."""
    if stem := re.fullmatch(r"(?:resnet\.)?embedder\.embedder\.(\w+)\.(\w+)", key):
        return f"{'conv1' if stem[1] == 'convolution' else 'bn1'}.{stem[2]}"
    inner = re.fullmatch(
        r"(?:resnet\.)?encoder\.stages\.(\d)\.layers\.(\d+)\.(?:layer\.(\d)|shortcut)\.(\w+)\.(\w+)", key
    )
    if not inner:
        return key
    stage, block, layer, kind, weight = inner.groups()
    if layer is None:
        part = "downsample.0" if kind == "convolution" else "downsample.1"
    else:
        part = f"{'conv' if kind == 'convolution' else 'bn'}{int(layer) + 1}"
    return f"layer{int(stage) + 1}.{block}.{part}.{weight}"
