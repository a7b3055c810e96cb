"""A small process that cleans up after a sweep, however the sweep ends.

After `kill -9` nobody else would remove the temporary folder, and two of Ray's agents would live on for a minute.
It runs as a script, so it imports nothing of afaray's.
"""

import contextlib
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

_DONE = "done"
_SECONDS_FOR_WORKERS_TO_END = 3
_SECONDS_BETWEEN_LOOKS = 2


@contextlib.contextmanager
def janitor(folder: Path) -> Iterator[Callable[[psutil.Process], None]]:
    """Gives a function that entrusts a process to the janitor. Leaving the block ends them and removes `folder`."""
    command = [sys.executable, "-P", __file__, str(folder)]
    # Its own session keeps it out of reach of signals to the sweep's process group.
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as child:

        def tell(*words: object) -> None:
            with contextlib.suppress(OSError):
                print(*words, file=child.stdin, flush=True)

        try:
            yield lambda process: tell(process.pid)
        finally:
            tell(_DONE)
    shutil.rmtree(folder, ignore_errors=True)


def _wait_and_clean(folder: str) -> None:
    # A psutil.Process remembers its start time, so a later process with the same id is never hit.
    processes: list[psutil.Process] = []
    workers: set[psutil.Process] = set()
    orderly = False
    threading.Thread(target=_follow, args=(processes, workers), daemon=True).start()
    for line in sys.stdin:
        if orderly := line.strip() == _DONE:
            break
        with contextlib.suppress(psutil.Error):
            processes.append(psutil.Process(int(line)))
    for process in (*processes, *workers.copy()):
        with contextlib.suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)
    if not orderly:
        time.sleep(_SECONDS_FOR_WORKERS_TO_END)
        shutil.rmtree(folder, ignore_errors=True)


def _follow(processes: list[psutil.Process], workers: set[psutil.Process]) -> None:
    """Workers start later, and lose their parent when the sweep is killed. A busy one can then live on for minutes."""
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        workers -= {worker for worker in workers if not worker.is_running()}
        entrusted = {process.pid for process in processes}
        for process in processes:
            with contextlib.suppress(psutil.Error):
                if process.ppid() not in entrusted:  # each search reads every process of the machine
                    workers.update(process.children(recursive=True))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends it to every process of a job
    _wait_and_clean(sys.argv[1])
