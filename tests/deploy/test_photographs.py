"""A policy that buys patches of photographs takes its backbone along."""

import numpy as np
import pytest
import safetensors.torch

import afaray
from afaray.methods.dime import Dime
from afaray.methods.fitting import fit_method
from afaray.problem import Budget
from tests.deploy.clinic import call, sweep
from tests.deploy.round_trip import check_round_trip
from tests.pictures import archive, photographs, plain_resnet, saved
from tests.problems import training_data


def test_a_trained_network_repeats_itself():
    dataset = photographs(24)
    check_round_trip(fit_method(Dime(steps=4), training_data(dataset), Budget(2)), dataset.split(0), Budget(2))


def test_it_scores_a_folder_as_the_sweep_did_and_holds_no_dialogue(tmp_path, monkeypatch):
    monkeypatch.setenv("AFARAY_DATA", str(tmp_path))
    random, weights, file = np.random.default_rng(0), tmp_path / "small.safetensors", tmp_path / "policy"
    pictures = {
        f"{side}/{name}/{number}.png": saved(random.integers(low, low + 99, (32, 32, 3), np.uint8))
        for side, count in (("train", 3), ("val", 2))
        for name, low in (("dark", 0), ("light", 150))
        for number in range(count)
    }
    for name, contents in (pictures | {"imagenette/imagenette2-320.tgz": archive(pictures)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(contents)
    safetensors.torch.save_file(plain_resnet().state_dict(), weights)
    data = {"name": "imagenette", "params": {"backbone": str(weights)}}
    results = sweep({"datasets": [data], "methods": ["random"], "budgets": [2], "seeds": 1}, tmp_path / "results")
    assert call("export", results.folder, "--to", file).status == 0
    weights.unlink()

    policy = afaray.load_policy(file)
    assert list(policy.play(tmp_path / "val").action.dropna()) == list(results.steps().action.dropna())
    assert policy.evaluate(tmp_path / "val").value.log_loss == pytest.approx(results.cells.log_loss[0], abs=1e-5)
    with pytest.raises(afaray.InputError, match="cannot be typed in"):
        policy.advise()
    with pytest.raises(afaray.InputError, match="reads pictures"):
        policy.predict(np.zeros((2, 5)))
    with pytest.raises(afaray.InputError, match="folder must name its class"):
        policy.evaluate([(tmp_path / "val/dark/0.png").rename(tmp_path / "val/0.png")])
