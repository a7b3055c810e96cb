"""The specs in sweeps/."""

import pytest
from ruamel.yaml import YAML
from safetensors.numpy import save_file

from afaray.data.builtin import BUILT_IN
from afaray.methods.registry import built_in_methods
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.spec.load import load_spec
from tests.pictures import backbone
from tests.sweeps import ROOT


def at_hand(entry):
    stored = BUILT_IN[entry["name"]].stored
    return stored is None or not stored.missing()


SPECS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem == "thesis_missingness"))
    for path in sorted((ROOT / "sweeps").glob("*.yaml"))
]


@pytest.mark.parametrize("path", SPECS)
def test_it_plans_every_method_on_every_data_set_that_is_at_hand(path, tmp_path):
    spec = YAML(typ="safe").load(path)
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in spec["datasets"]]
    spec["datasets"] = list(filter(at_hand, entries))
    for entry in entries:
        if entry["name"] == "imagenette":
            save_file(backbone().weights, weights := str(tmp_path / "stand_in.safetensors"))
            entry["params"] = {"backbone": weights}
    if not spec["datasets"]:
        pytest.skip("needs the real data: set AFARAY_DATA")
    if "parts" in spec and len(spec["datasets"]) < len(entries):
        pytest.skip("needs the real data: set AFARAY_DATA")
    plan = make_plan(load_spec(spec, path.parent))
    pairs = {(cell.coordinates["method"], cell.coordinates["dataset"]) for cell in plan.cells}
    if "parts" in spec:
        of_the_papers = {name for name, kind in built_in_methods().items() if not kind.thrifty} - {
            "sefa",
            "tafa",
            "brig",
        }
        assert {cell.method.name for cell in plan.cells} == of_the_papers
    else:
        assert len(pairs) >= len(spec["methods"]) * len(spec["datasets"])
