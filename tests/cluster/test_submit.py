"""The launcher, through Ray's own commands, against a head on loopback."""

import getpass
import json
import shlex
import shutil
from importlib.util import find_spec

import pytest
from ruamel.yaml import YAML

from tests.cluster.sandbox import require
from tests.cluster.steering import assert_complete, numbers_in
from tests.sweeps import ROOT, wait_until

CLUSTER = ROOT / "cluster"
# Ray's default start commands would stop every Ray on the machine.
START_HEAD = (
    "setsid nohup ray start --head --block --port=6379 --num-cpus=1 --autoscaling-config=~/ray_bootstrap_config.yaml "
    "--include-log-monitor=false >~/ray.log 2>&1 & "
    "until grep -q 'runtime started\\|[T]raceback' ~/ray.log; do sleep 1; done; cat ~/ray.log"
)


@pytest.fixture
def config(sandbox, spec, tmp_path):
    """Of a cluster that is up."""
    require("ssh", "ssh-keygen", "sshd", "rsync")
    key, host_key = tmp_path / "key", tmp_path / "host_key"
    for file in (key, host_key):
        sandbox.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file)
    variables = " ".join(f'"{name}={value}"' for name, value in sandbox.environment.items())
    (settings := tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1\nHostKey {host_key}\nAuthorizedKeysFile {key}.pub\n"
        f"StrictModes no\nPidFile none\nSetEnv {variables}\n"
    )
    (sandbox.home / ".bashrc").write_text(f"export PATH={shlex.quote(sandbox.environment['PATH'])}\n")
    sandbox.run("sh", "-c", "mount -t tmpfs tmpfs /run && mkdir /run/sshd")
    _, log = sandbox.serve(shutil.which("sshd", path=sandbox.environment["PATH"]), "-D", "-e", "-f", settings)
    wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd is up", 60)

    (mount,) = YAML(typ="safe").load(CLUSTER / "machines.yaml")["file_mounts"]
    content = {
        "cluster_name": "test",
        "provider": {"type": "local", "head_ip": "127.0.0.1", "worker_ips": []},
        "auth": {"ssh_user": getpass.getuser(), "ssh_private_key": str(key)},
        "file_mounts": {mount: str(spec.parent)},
        "head_start_ray_commands": [START_HEAD],
        "worker_start_ray_commands": [],
    }
    (config := tmp_path / "cluster.yaml").write_text(json.dumps(content))
    sandbox.run("ray", "up", "-y", "--no-config-cache", "--disable-usage-stats", config)
    return config


@pytest.mark.skipif(not find_spec("aiohttp_cors"), reason="needs ray[default]: install afaray's extra 'cluster'")
@pytest.mark.slow
def test_ray_submit_begins_a_sweep_and_ray_job_submit_ends_it(sandbox, config, spec, control, unbroken, tmp_path):
    output = sandbox.run("ray", "submit", config, CLUSTER / "submit.py", "--", spec.name, "--only", "budget=1")
    assert "40 cells: 0 done, 1 to run" in output and numbers_in(sandbox.home / "results" / "spec") == {0}

    control.begin()
    shutil.copy(CLUSTER / "submit.py", spec.parent)
    job = ["ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--working-dir", spec.parent]
    assert "40 cells: 1 done, 39 to run" in sandbox.run(*job, "--", "python", "submit.py", spec.name)
    assert 0 not in control.started() and all("py_modules" in source for *_, source in control.log())

    sandbox.run("ray", "rsync-down", config, "~/results/", tmp_path / "fetched")
    assert_complete(tmp_path / "fetched" / "spec", unbroken)
