"""The shipped configs, against Ray's own code and stand-ins for programs. No cloud and no SLURM is reached."""

import json
import os
import re
import subprocess
import sys

import pytest
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated.autoscaler_pb2 import GangResourceRequest
from ruamel.yaml import YAML

from afaray.sweep.spec.schema import Resources
from tests.cluster.sandbox import require
from tests.sweeps import ROOT

CLUSTER = ROOT / "cluster"


def shipped(name):
    return YAML(typ="safe").load(CLUSTER / name)


@pytest.fixture
def run_with(tmp_path):
    """Runs a line of bash, with scripts in place of some programs."""

    def run(line, stand_ins, **environment):
        for name, script in stand_ins.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        environment |= {"HOME": str(tmp_path), "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(["bash", "-c", line], env=environment, capture_output=True, text=True, check=True).stdout

    return run


@pytest.mark.parametrize("name", ["machines.yaml", "aws.yaml"])
def test_a_config_follows_rays_schema(name):
    validate_config(prepare_config(shipped(name)))


@pytest.mark.parametrize(("asked", "expected"), [({}, {"spot": 8}), ({"gpus": 1}, {"spot_gpu": 2})])
def test_the_autoscaler_starts_gpu_machines_only_for_cells_that_ask_for_a_gpu(asked, expected):
    config = AutoscalingConfig(shipped("aws.yaml"), skip_content_hash=True)
    trial = GangResourceRequest(requests=[ResourceRequestUtil.make(Resources(**asked).for_ray())])
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=config.get_node_type_configs(),
        max_num_nodes=config.get_max_num_worker_nodes(),  # the head is left out on both sides
        gang_resource_requests=[trial] * 150,
        cloud_resource_availabilities={"spot": 0.0},  # as after AWS had none to give
    )
    launches = ResourceDemandScheduler().schedule(request).to_launch
    assert {launch.instance_type: launch.count for launch in launches} == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs the sed of Linux")
def test_every_machine_on_aws_has_a_recent_image_whose_id_the_head_passes_on(run_with, tmp_path):
    def images(config):
        return {kind["node_config"]["ImageId"] for kind in config["available_node_types"].values()}

    config = shipped("aws.yaml")
    (image,) = images(config)
    assert "ubuntu-24.04" in image
    (on_head := tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    (passing_on,) = [command for command in config["head_start_ray_commands"] if "ec2metadata" in command]
    run_with(passing_on, {"ec2metadata": "echo ami-0123"})
    after = json.loads(on_head.read_text())
    assert images(after) == {"ami-0123"}
    assert after["head_start_ray_commands"] == config["head_start_ray_commands"]


def test_the_slurm_script_passes_shellcheck():
    require("shellcheck")
    checked = subprocess.run(["shellcheck", CLUSTER / "slurm.sh"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(("memory", "mebibytes"), [("MEM_PER_CPU=1000", 4000), ("MEM_PER_NODE=900", 900), ("X=", 0)])
def test_each_node_of_a_slurm_job_is_told_the_jobs_cpus_and_memory(run_with, memory, mebibytes):
    require("timeout")
    job = f"SLURM_{memory} SLURM_CPUS_PER_TASK=4 SLURM_JOB_NUM_NODES=2 SLURM_JOB_ID=1 SLURMD_NODENAME=first"
    stand_ins = {"srun": 'echo "$@"', "ray": "", "afaray": "", "python": ""}
    nodes = run_with(f"{job} bash '{CLUSTER}/slurm.sh' spec.yaml", stand_ins).splitlines()
    assert len(nodes) == 2
    for node in nodes:
        assert "--num-cpus=4" in node
        assert sum(map(int, re.findall(r"memory=(\d+)", node))) == pytest.approx(mebibytes * 2**20)
