import pytest
from ray.autoscaler._private.util import prepare_config
from ruamel.yaml import YAML

from afaray import InputError
from afaray.sweep.engine.cluster import Capacity, Growth, planned_growth
from afaray.sweep.plan.grid import make_plan
from tests.sweeps import ROOT

SMALL = {"CPU": 4.0, "memory": 8e9}
WITH_GPU = {"CPU": 8.0, "GPU": 1.0, "memory": 32e9}


def cells(**resources):
    return make_plan({"datasets": ["cube"], "methods": ["random"], "seeds": 1, "resources": resources}).cells


def slots(nodes, growth=None, most_cpus=None, say=print, **resources):
    capacity = Capacity(cells(**resources), growth or Growth(), most_cpus, say)
    capacity.update(nodes)
    return sum(capacity.slots.values())


@pytest.fixture
def growth_of(tmp_path, monkeypatch):
    def growth(name):
        monkeypatch.setenv("HOME", str(tmp_path))
        config = prepare_config(YAML(typ="safe").load(ROOT / "cluster" / name))
        YAML().dump(config, tmp_path / "ray_bootstrap_config.yaml")
        return planned_growth()

    return growth


@pytest.mark.parametrize(
    ("resources", "expected"), [({}, 12), ({"cpus": 3}, 3), ({"gpus": 0.25}, 4), ({"memory_gb": 10}, 3)]
)
def test_cells_fit_node_by_node(resources, expected):
    assert slots([SMALL, WITH_GPU], **resources) == expected


def test_a_request_that_no_single_node_meets_is_refused_with_what_exists():
    with pytest.raises(InputError, match=r"random asks for 6 CPUs, 0 GPUs a cell.* 2 with 4 CPUs, 0 GPUs, 8 GB"):
        slots([SMALL, SMALL], cpus=6)
    with pytest.raises(InputError, match="--cpus is 2"):
        slots([SMALL], most_cpus=2, cpus=3)
    with pytest.raises(InputError, match=r"cannot have 1\.5 GPUs"):
        cells(gpus=1.5)


def test_a_cell_waits_for_a_node_that_the_autoscaler_can_add(growth_of):
    cloud, said = growth_of("aws.yaml"), []
    assert slots([{"memory": 8e9}], cloud, say=said.append, gpus=1) == 0 and "Waiting for a node" in said[0]
    with pytest.raises(InputError, match="The autoscaler can add: 16 CPUs, 0 GPUs; 4 CPUs, 1 GPU"):
        slots([{"memory": 8e9}], cloud, gpus=2)


def test_listed_machines_are_waited_for_until_all_have_joined(growth_of):
    machines = growth_of("machines.yaml")
    assert slots([SMALL] * 2, machines, gpus=1) == 0
    with pytest.raises(InputError, match="no node has that"):
        slots([SMALL] * 3, machines, gpus=1)


def test_a_cell_runs_on_the_device_that_it_asks_for():
    assert [cells(gpus=gpus)[0].resources.device for gpus in (0, 0.5)] == ["cpu", "cuda"]
