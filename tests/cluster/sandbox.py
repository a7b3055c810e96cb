"""A machine of a test's own: namespaces with only a loopback network. Every process in it ends with it."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.sweeps import ROOT, TIMEOUT, alive, wait_until

OWN_PROCESSES = ["unshare", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
LOOPBACK_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program, path=SEARCH_PATH)]:
        pytest.skip(f"needs {', '.join(missing)}")


class Sandbox:
    def __init__(self, first_process, temporary, environment):
        self.temporary, self.home = temporary, temporary / "home"
        self.environment = environment
        self.root = Path(f"/proc/{first_process}/root")  # its files, as the test can reach them
        self.processes = []
        self._enter = ["nsenter", f"--target={first_process}", "--net", "--mount", "--pid", f"--wd={self.home}"]

    def start(self, *command, **environment):
        process = psutil.Popen(
            [*self._enter, *map(str, command)],
            env=os.environ | self.environment | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.processes.append(process)
        return process

    def serve(self, *command, **environment):
        """Start a program whose output goes to a file, so that it never waits for a reader."""
        log = self.temporary / f"{len(self.processes)}.log"
        return self.start("sh", "-c", 'exec "$@" >"$0" 2>&1', log, *command, **environment), log

    def run(self, *command, status=0, **environment):
        """Both streams of its output."""
        return finish(self.start(*command, **environment), status)


def finish(process, status=0):
    output = "".join(process.communicate(timeout=TIMEOUT))
    assert process.returncode == status and "Traceback" not in output, output
    return output


def pull_the_plug(process):
    """Kill a command that began with OWN_PROCESSES, and so all that it started, at once."""
    family = process.children(recursive=True)
    family[0].kill()
    wait_until(lambda: not any(map(alive, family)), "the machine is off", 60)


@contextlib.contextmanager
def sandboxed(**environment):
    require("unshare", "nsenter", "ip")
    if subprocess.run([*OWN_PROCESSES, "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces, which root has")
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as temporary:
        (home := Path(temporary, "home")).mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # Ray then asks no cloud for metadata
        environment |= LOOPBACK_RAY | {"HOME": str(home), "TMPDIR": temporary, "RAY_TMPDIR": temporary}
        environment |= {"PATH": SEARCH_PATH, "PYTHONPATH": str(ROOT), "AWS_EC2_METADATA_DISABLED": "true"}
        environment["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        # The first process reaps the orphans, and ends when its input does.
        first = [*OWN_PROCESSES, "--net", "bash", "-c", "ip link set lo up && echo ready && cat; true"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with psutil.Popen(first, env=os.environ | environment, **pipes) as outer:
            assert outer.stdout.readline() == b"ready\n"
            sandbox = Sandbox(outer.children()[0].pid, Path(temporary), environment)
            try:
                yield sandbox
            finally:
                outer.stdin.close()
                for process in sandbox.processes:
                    if not process.stdout.closed:
                        process.communicate(timeout=TIMEOUT)
