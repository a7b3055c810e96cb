import struct

import numpy as np
import pytest
import safetensors.torch
import torch

from afaray.data.backbones import load_backbone
from afaray.errors import InputError
from afaray.sweep.plan.fetch import fetch, needs_of_spec
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.spec.load import load_spec
from tests.pictures import archive, plain_resnet, saved
from tests.problems import built_in

SPEC = {"datasets": [{"name": "imagenette", "params": {"backbone": "some/resnet"}}], "methods": ["random"]}


def flat(shade, size=(40, 60, 3)):
    return saved(np.full(size, shade, np.uint8), "JPEG")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Two classes, dark and light, with five training pictures and two test pictures each."""
    monkeypatch.setenv("AFARAY_DATA", str(tmp_path))
    members = {
        f"imagenette2-320/{side}/{name}/{number}.JPEG": flat(shade, (40, 60, 3) if number else (300, 250))
        for side, count in (("train", 5), ("val", 2))
        for name, shade in (("n01440764", 20), ("n03028079", 200))
        for number in range(count)
    }
    (tmp_path / "imagenette").mkdir()
    (tmp_path / "imagenette/imagenette2-320.tgz").write_bytes(archive(members | {"imagenette2-320/noisy.csv": b"a"}))
    return tmp_path


@pytest.fixture
def weights(tmp_path):
    safetensors.torch.save_file(plain_resnet().state_dict(), tmp_path / "small.safetensors")
    return str(tmp_path / "small.safetensors")


def test_imagenette_is_196_patches_of_bytes_with_its_own_test_rows(folder, weights):
    dataset = built_in("imagenette", backbone=weights)
    problem, split = dataset.problem, dataset.split(0)
    assert problem.classes == ("tench", "church") and problem.prices.full.tolist() == [1] * 196
    assert [len(rows) for rows in (split.train, split.validation, split.test)] == [6, 4, 4]
    assert split.test.positions.sort().values.tolist() == [10, 11, 12, 13]
    assert split.train.values.dtype == torch.uint8
    assert torch.equal(split.train.values, (20 + 180 * split.train.labels[:, None]).byte().expand(-1, 150_528))
    shown = problem.unmasker.columns(torch.arange(196) == problem.actions.index("patch_1_13")).view(3, 224, 224)
    assert shown[:, 16:32, 208:].all() and shown.sum() == 3 * 16 * 16


def test_the_plan_refuses_a_method_that_needs_every_pixel(folder, weights):
    with pytest.raises(InputError, match=r"aaco.*every pixel.*use random, permutation"):
        make_plan({"datasets": [{"name": "imagenette", "params": {"backbone": weights}}], "methods": ["aaco"]})


def test_a_relative_backbone_starts_from_the_folder_of_the_spec(folder, weights):
    spec = folder / "spec.yaml"
    spec.write_text("datasets: [{name: imagenette, params: {backbone: small.safetensors}}]\nmethods: [random]")
    assert [params.backbone for _, params in needs_of_spec(load_spec(spec))] == [weights]
    plan = make_plan(spec)
    assert plan.datasets[0].dataset.problem.image.backbone.digest == load_backbone(weights).digest
    assert plan.resolved_spec()["datasets"][0]["params"] == {"backbone": "small.safetensors"}


def test_without_a_network_the_message_says_where_the_weights_go(folder):
    with pytest.raises(InputError, match=rf"(?s)huggingface.co/some/resnet/.*{folder}/backbones/some/resnet/model"):
        fetch(needs_of_spec(load_spec(SPEC)))


@pytest.mark.parametrize("sound", [True, False])
def test_weights_reach_the_data_folder_only_if_they_are_a_resnet(folder, weights, monkeypatch, sound):
    def hub(name, file, local_dir):
        safetensors.torch.save_file(
            plain_resnet().state_dict() if sound else {"x": torch.ones(1)}, f"{local_dir}/{file}"
        )
        return f"{local_dir}/{file}"

    monkeypatch.delenv("AFARAY_OFFLINE")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", hub)
    if sound:
        fetch(needs_of_spec(load_spec(SPEC)), quiet=True)
        assert load_backbone("some/resnet").digest == load_backbone(weights).digest
    else:
        with pytest.raises(InputError, match="some/resnet is not a plain ResNet"):
            fetch(needs_of_spec(load_spec(SPEC)), quiet=True)
        assert sorted(path.name for path in folder.iterdir()) == ["imagenette", "small.safetensors"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("resnet", "neither a name on the model hub"), ("a/b", "afaray data"), ("gone.safetensors", "Correct the path")],
)
def test_a_bad_backbone_is_named_with_the_fix(folder, name, message):
    with pytest.raises(InputError, match=message):
        load_backbone(name)


def test_a_patch_of_mnist_is_a_square_at_the_price_of_one(tmp_path, monkeypatch):
    monkeypatch.setenv("AFARAY_DATA", str(tmp_path))
    (tmp_path / "mnist").mkdir()
    (tmp_path / "mnist/train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 10, 28, 28) + bytes(7840))
    (tmp_path / "mnist/train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 10) + bytes([3, 7] * 5))
    problem = built_in("mnist", patch=4).problem
    shown = problem.unmasker.columns(torch.arange(49) == problem.actions.index("patch_2_5")).view(28, 28)
    assert shown[8:12, 20:24].all() and shown.sum() == 16
    assert problem.prices.full.tolist() == [1] * 49 and problem.image.grid == (7, 7)
    with pytest.raises(InputError, match=r"params.patch.*1, 2, 4, 7 or 14"):
        make_plan({"datasets": [{"name": "mnist", "params": {"patch": 3}}], "methods": ["random"]})
