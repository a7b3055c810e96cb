"""The file that marks a results folder, and the lock that keeps a second run out."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from afaray.errors import InputError
from afaray.results.location import Location, whole_file
from afaray.results.schema import FORMAT_VERSION, SCHEMAS

MANIFEST = "afaray.json"
RESOLVED_SPEC = "resolved-spec.yaml"
TRAINED = "trained"
SUPERSEDED = "superseded"
_LOCK = ".lock"


def read_manifest(folder: Location) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a results folder: {problem}. Give the folder that `afaray run` wrote.")
    try:
        manifest = json.loads(path.read_bytes())
        version = int(manifest["format_version"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f'{path} is damaged. Replace its text with {{"format_version": {FORMAT_VERSION}}} and run the sweep again.'
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {version}; this afaray reads up to {FORMAT_VERSION}. Upgrade afaray.")
    return manifest


def write_manifest(folder: Location, facts: dict[str, Any]) -> None:
    with whole_file(folder / MANIFEST) as file:
        file.write(json.dumps({"format_version": FORMAT_VERSION, **facts}, indent=2).encode())


def check_usable(folder: Location) -> None:
    """Refuse a place where a run would misread results, or write over what is not its own."""
    if (folder / MANIFEST).exists():
        read_manifest(folder)
    elif folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    else:
        for name in (*SCHEMAS, TRAINED, SUPERSEDED, RESOLVED_SPEC):
            if (folder / name).exists():
                raise InputError(
                    f"{folder} has a {name!r} but no {MANIFEST}, so it is not afaray's. Use another --out."
                )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder dies, however it dies."""
    # The short wait outlasts the probe of `in_use`.
    lock = FileLock(folder / _LOCK, timeout=0.5)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another run. Wait for it to end, or use another --out.") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Use another --out.") from None
    try:
        yield
    finally:
        lock.release()


def in_use(folder: Path) -> bool:
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)
