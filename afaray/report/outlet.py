"""Puts finished files into a folder that may also hold the user's own, and replaces none of those."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from afaray.errors import InputError
from afaray.report.table import write
from afaray.results.labels import listing
from afaray.results.location import Location, reaching

_PLAIN_NAME = re.compile(r"(?:[\w-]+/)?[\w-]+\.\w+")


class Outlet:
    """A file is afaray's while its content has a hash that the folder's `record` lists under its name."""

    def __init__(self, folder: Location, record: str, force: bool = False) -> None:
        self.folder, self._record, self._force = folder, record, force
        self.written: dict[str, list[str]] = {}
        with reaching(folder), suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
            listed = json.loads((folder / record).read_bytes())
            self.written = {name: list(hashes) for name, hashes in listed.items() if _PLAIN_NAME.fullmatch(name)}

    def adopt(self, names: Iterable[str]) -> None:
        """Count these files as afaray's, as they are now."""
        self.written |= {name: [found] for name in names if (found := self._hash_of(name))}

    def check(self, names: Iterable[str]) -> None:
        names = list(names)
        parents = [self.folder, *(self.folder / name.split("/")[0] for name in names if "/" in name)]
        for place in (place for place in dict.fromkeys(parents) if place.is_file()):
            raise InputError(f"{place} is a file, where a folder is needed. Choose another --out.")
        for place in (self.folder / name for name in names if (self.folder / name).is_dir()):
            raise InputError(f"{place} is a folder, where a file is needed. Choose another --out.")
        foreign = [name for name in names if self._hash_of(name) not in (None, *self.written.get(name, ()))]
        if foreign and not self._force:
            raise InputError(
                f"{self.folder} holds {listing(foreign)}, which afaray did not write, or which changed since. "
                "Nothing was written. Choose another --out, or add --force to replace what is there."
            )

    @contextmanager
    def staging(self, remove_others: bool = False) -> Iterator[Path]:
        """A folder to fill. Its files then move here, all or none; `remove_others` clears afaray's earlier ones."""
        with TemporaryDirectory() as place:
            yield Path(place)
            files = sorted(filter(Path.is_file, Path(place).rglob("*")))
            self._publish({file.relative_to(place).as_posix(): file.read_bytes() for file in files}, remove_others)

    def _publish(self, files: Mapping[str, bytes], remove_others: bool) -> None:
        new = {name: [_hash(content)] for name, content in files.items()}
        self.check(name for name in files if self._hash_of(name) not in new[name])
        others = {name: hashes for name, hashes in self.written.items() if name not in files}
        # Both contents are on record while they are written, so that an interruption leaves no file unaccounted for.
        self._keep_record(others | {name: [*self.written.get(name, ()), *new[name]] for name in new})
        for name, content in files.items():
            write(self.folder, name, content)
        for name in others if remove_others else ():
            if self._hash_of(name) in others[name]:
                (self.folder / name).unlink(missing_ok=True)
        self._keep_record(new if remove_others else others | new)

    def _keep_record(self, written: dict[str, list[str]]) -> None:
        self.written = written
        write(self.folder, self._record, json.dumps(written, indent=1).encode())

    def _hash_of(self, name: str) -> str | None:
        with reaching(place := self.folder / name):
            return _hash(place.read_bytes()) if place.is_file() else None


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
