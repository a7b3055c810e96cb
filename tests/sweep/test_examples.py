"""The specs in sweeps/."""

import pytest
from ruamel.yaml import YAML

from afaray.data.builtin import BUILT_IN
from afaray.sweep.planning import make_plan
from tests.sweeps import ROOT


def at_hand(entry):
    stored = BUILT_IN[entry if isinstance(entry, str) else entry["name"]].stored
    return stored is None or not stored.missing()


@pytest.mark.parametrize("path", sorted((ROOT / "sweeps").glob("*.yaml")), ids=lambda path: path.stem)
def test_it_plans_every_method_on_every_data_set_that_is_at_hand(path):
    spec = YAML(typ="safe").load(path)
    spec["datasets"] = list(filter(at_hand, spec["datasets"]))
    if not spec["datasets"]:
        pytest.skip("needs the real data: set AFARAY_DATA")
    plan = make_plan(spec, path.parent)
    pairs = {(cell.coordinates["method"], cell.coordinates["dataset"]) for cell in plan.cells}
    assert len(pairs) >= len(spec["methods"]) * len(spec["datasets"])
