import subprocess
import sys

import pytest

from tests.sweeps import TIMEOUT

SCRIPT = """
import subprocess
import sys
import ray
import afaray
from afaray.sweep.ray_session import ray_session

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
