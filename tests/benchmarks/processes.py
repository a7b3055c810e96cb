"""The CPU time of a command with all that it starts. Ray's workers are never waited for, so `time` misses them."""

import contextlib
import resource
import subprocess
import time

import psutil

_SECONDS_BETWEEN_LOOKS = 0.2


def timed(arguments, **options):
    """CPU-seconds and seconds by the clock. A process's last fifth of a second can go unseen."""
    started, before = time.perf_counter(), _waited_for()
    process, seconds = psutil.Popen(list(map(str, arguments)), **options), {}
    while True:
        with contextlib.suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    seconds[member.pid] = sum(member.cpu_times()[:2])
        with contextlib.suppress(psutil.TimeoutExpired):
            if status := process.wait(_SECONDS_BETWEEN_LOOKS):
                raise subprocess.CalledProcessError(status, arguments)
            return max(sum(seconds.values()), _waited_for() - before), time.perf_counter() - started


def _waited_for():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
