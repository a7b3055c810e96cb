"""The weights of pretrained ResNets: from the model hub, or from a file of the user's."""

import re
import shutil
import tempfile
from pathlib import Path

import safetensors.torch

from afaray.errors import InputError
from afaray.problem.image import Backbone

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
INSTALL_EXTRA = "Photographs need an extra: pip install 'afaray[images]'."
_FILE = "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PLAIN_RESNET = re.compile(r"(conv1|bn1|layer[1-4]\.\d+\.(conv[123]|bn[123]|downsample\.[01]))\.\w+")
_UNUSED = re.compile(r"fc\..*|classifier\..*|.*num_batches_tracked")


def backbone_path(name: str, data_folder: Path) -> Path:
    """`name` is a model on the hub, or the path of a safetensors file."""
    if name.endswith(".safetensors"):
        return Path(name).expanduser()
    if not _HUB_NAME.fullmatch(name):
        raise InputError(
            f"the backbone {name!r} is neither a name on the model hub, such as {DEFAULT_BACKBONE}, "
            "nor the path of a .safetensors file."
        )
    return data_folder / "backbones" / name / _FILE


def fetch_backbone(name: str, data_folder: Path) -> None:
    """Download the weights from the model hub, unless they are there already."""
    path = backbone_path(name, data_folder)
    if path.is_file() or name.endswith(".safetensors"):
        return
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError(INSTALL_EXTRA) from None
    try:
        cached = hf_hub_download(name, _FILE)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            shutil.copyfile(cached, Path(folder) / _FILE).replace(path)
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"could not download the backbone {name} ({cause}). "
            f"Get https://huggingface.co/{name}/resolve/main/{_FILE} and put it at {path}."
        ) from None


def load_backbone(name: str, data_folder: Path) -> Backbone:
    path = backbone_path(name, data_folder)
    if not path.is_file():
        fix = "Download it with 'afaray data imagenette' (for another backbone: 'afaray data --spec SPEC')."
        raise InputError(f"the backbone's weights are not at {path}. {'' if path == Path(name) else fix}".strip())
    try:
        stored = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path} cannot be read as safetensors ({error}). Delete it and get it again.") from None
    weights = {_timm_name(key): value.float().numpy() for key, value in stored.items() if not _UNUSED.fullmatch(key)}
    ends = {"conv1.weight", "layer4.0.conv1.weight"}
    if not (ends <= weights.keys() and all(_PLAIN_RESNET.fullmatch(key) for key in weights)):
        raise InputError(
            f"{path} is not a plain ResNet as timm, torchvision or transformers save one. "
            f"Use a backbone such as {DEFAULT_BACKBONE} or microsoft/resnet-50."
        )
    return Backbone(name, weights)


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
