import os
import shlex
import subprocess
import sys
from unittest import mock

import pytest

from afaray.sweep.engine.allotment import allotted
from tests.sweeps import TIMEOUT

SCRIPT = """
import subprocess
import sys
import ray
import afaray
from afaray.sweep.engine.session import ray_session

def answer():
    return ray.get(ray.remote(lambda: 42).remote())

spec = {"datasets": ["noisy_xor"], "methods": ["random"], "budgets": [2], "seeds": 1}
for _ in range(2):
    with ray_session(cpus=1):
        print(answer())
with ray_session(cpus=1):
    address = ray.get_runtime_context().gcs_address
    print(len(afaray.run(spec, out="borrowed").cells), answer())
    open("spec.yaml", "w").write(str(spec))
    command = [sys.executable, "-m", "afaray", "run", "spec.yaml", "--address", address]
    print(subprocess.run(command, capture_output=True).returncode)
print(ray.is_initialized())
"""


@pytest.mark.slow
def test_one_process_may_start_ray_again_and_a_sweep_may_use_a_ray_that_is_running(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.stdout.split() == ["42", "42", "1", "42", "0", "False"], done.stderr


ALLOTTED = """
import os
import sys
import ray
from afaray.sweep.engine.session import ray_session

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
with ray_session():
    has = ray.cluster_resources()
    prefix = ray.get(ray.remote(lambda: sys.prefix).remote(), timeout=60)
    print(has["CPU"], round((has["memory"] + has["object_store_memory"]) / 2**20), prefix == sys.prefix)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_under_uv_run_in_a_slurm_job_workers_have_the_drivers_python_and_the_jobs_share(tmp_path):
    (tmp_path / "job.py").write_text(ALLOTTED)
    # Ray knows uv by a parent whose command line starts with `uv run`.
    (tmp_path / "run").write_text(f"{shlex.quote(sys.executable)} job.py; exit")
    done = subprocess.run(
        ["uv", "run", "job.py"],
        executable="bash",
        cwd=tmp_path,
        env=os.environ | {"SLURM_MEM_PER_NODE": "2000"},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.stdout.split() == ["1.0", "2000", "True"], done.stderr


@pytest.mark.parametrize(
    ("job", "mebibytes"),
    [
        ({"MEM_PER_CPU": 500, "CPUS_ON_NODE": 3}, 1500),
        ({"MEM_PER_CPU": 500, "CPUS_PER_TASK": 2}, 1000),
        ({"MEM_PER_GPU": 600, "GPUS_ON_NODE": 2}, 1200),
        ({"MEM_PER_NODE": 0}, 0),
        ({}, 0),
    ],
)
def test_a_jobs_memory_is_found_however_it_was_asked_for(job, mebibytes):
    with mock.patch.dict(os.environ, {f"SLURM_{name}": str(amount) for name, amount in job.items()}, clear=True):
        given = allotted(5)
    assert given.pop("num_cpus") == 5 and sum(given.values()) == mebibytes * 2**20
