"""The lock that keeps a second run out of a folder. It expires when its holder is dead, on any host.

Object stores and many cluster file systems have no locks. So a run writes a claim of its own and then looks at the
others: of two runs that claim at once, at least one sees the other.
"""

import contextlib
import fnmatch
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from afaray.errors import InputError
from afaray.results.location import UNFINISHED, Location, discard, reaching, sizes_in, whole_file

RENEWAL_SECONDS = 5.0
EXPIRY_SECONDS = 30.0
# Clocks of two hosts may differ, so a younger claim is watched for renewals instead.
_SURELY_EXPIRED_SECONDS = 600.0
_CLAIMS = ".claims"


class Lease:
    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self.claim = folder / _CLAIMS / f"{secrets.token_hex(8)}.json"
        self._holder = {"host": socket.gethostname(), "system": _system(), "pid": os.getpid()}
        self._holder["started"] = _start_of(os.getpid())
        self._renewed_at, self._lost = 0.0, False
        self._writing = threading.Lock()

    def write(self) -> None:
        now = time.time()
        with whole_file(self.claim) as file:
            file.write(json.dumps(self._holder | {"renewed": now}).encode())
        self._renewed_at = now

    def renew(self) -> None:
        with self._writing:
            silent_since = self._renewed_at
            if not self._lost and self.claim.exists():
                self.write()
                # A write that an outage held up may have brought back a claim that a successor had removed.
                overdue = time.time() - silent_since > EXPIRY_SECONDS
                if not overdue or set(_claims(self.folder)) == {self.claim.name}:
                    return
            self._lost = True
            raise InputError(
                f"{self.folder} has been removed, or another run took it over while this one was silent. "
                "This run ends; finished cells are kept."
            )

    def release(self) -> None:
        with self._writing:
            discard(self.claim)

    def check(self) -> None:
        """Call before each write: a holder that was frozen or cut off must not disturb its successor."""
        if self._lost or abs(time.time() - self._renewed_at) > EXPIRY_SECONDS / 2:
            self.renew()


@contextlib.contextmanager
def locked(folder: Location, say: Callable[[str], None]) -> Iterator[Lease]:
    lease, ended = Lease(folder), threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(RENEWAL_SECONDS):
            with contextlib.suppress(InputError):  # `check` meets the same fault, in the thread that can act on it
                lease.renew()

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    try:
        # Looking first keeps a waiting run from being taken for the holder.
        _outlast_others(lease, say)
        lease.write()
        renewer.start()
        _outlast_others(lease, say)
        for leftover in fnmatch.filter(sizes_in(folder / _CLAIMS), UNFINISHED):
            if lease.claim.name not in leftover:
                (folder / _CLAIMS / leftover).unlink(missing_ok=True)
        yield lease
    finally:
        ended.set()
        if renewer.is_alive():
            renewer.join()
        lease.release()


def in_use(folder: Location) -> bool:
    for claim in _claims(folder).values():
        alive = _is_alive(claim)
        if alive or (alive is None and time.time() - claim["renewed"] < EXPIRY_SECONDS):
            return True
    return False


def _outlast_others(lease: Lease, say: Callable[[str], None]) -> None:
    """Remove the claims of dead runs, and refuse the folder if one is alive."""
    for name, claim in _claims(lease.folder).items():
        if name == lease.claim.name:
            continue
        place, alive = lease.folder / _CLAIMS / name, _is_alive(claim)
        holder = f"process {claim['pid']} on {claim['host']}"
        if alive is None and time.time() - claim["renewed"] < _SURELY_EXPIRED_SECONDS:
            say(f"{lease.folder} was last held by {holder}. Waiting up to {EXPIRY_SECONDS:.0f} s for a sign of life.")
            alive = _is_renewed(place, claim)
        if alive:
            raise InputError(
                f"{lease.folder} is in use by another run ({holder}). Wait for it to end, or use another --out."
            )
        with reaching(place):
            place.unlink(missing_ok=True)


def _is_renewed(place: Location, claim: dict[str, Any]) -> bool:
    deadline, now = time.monotonic() + EXPIRY_SECONDS, _read(place)
    while now == claim and time.monotonic() < deadline:
        time.sleep(RENEWAL_SECONDS / 5)
        now = _read(place)
    return now not in (None, claim)


def _claims(folder: Location) -> dict[str, dict[str, Any]]:
    names = [name for name in sizes_in(folder / _CLAIMS) if name.endswith(".json")]
    return {name: claim for name in names if (claim := _read(folder / _CLAIMS / name))}


def _read(place: Location) -> dict[str, Any] | None:
    with reaching(place), contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        claim = json.loads(place.read_bytes())
        return {key: claim[key] for key in ("host", "system", "pid", "started", "renewed")}
    return None


def _is_alive(claim: dict[str, Any]) -> bool | None:
    """None if the holder's process cannot be seen from here."""
    if claim["system"] != _system():
        return None
    if not psutil.pid_exists(claim["pid"]):
        return False
    try:
        ended = psutil.Process(claim["pid"]).status() == psutil.STATUS_ZOMBIE
        return not ended and abs(_start_of(claim["pid"]) - claim["started"]) < 2
    except psutil.Error:
        return None


def _start_of(pid: int) -> float:
    """Seconds after boot, which setting the clock does not change. It tells a process from a later one with its id."""
    return psutil.Process(pid).create_time() - psutil.boot_time()


def _system() -> str:
    """The same for two processes that can see each other. Containers on one host cannot."""
    parts = [socket.gethostname()]
    with contextlib.suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text().strip(), os.readlink("/proc/self/ns/pid")]
    return " ".join(parts)
