"""The bytes of a policy file: safetensors, with a JSON header that carries a format version and a checksum."""

import json
from pathlib import Path
from typing import Any

from afaray.errors import InputError
from afaray.methods.state import PickledState, State, pack, read_facts, unpack
from afaray.results.checksum import UNSEALED, is_intact, sealed
from afaray.results.location import whole_file

FORMAT_VERSION = 2
_MOST_HEADER_BYTES = 16 << 20
_FORMAT, _HEADER = "afaray_policy_format", "afaray_policy"
_DAMAGED = "{} is damaged or incomplete. Copy or export it again."
_FOREIGN = "{} is not a policy file. Give the file that `afaray export` wrote."


def seal(header: dict[str, Any], state: State) -> bytes:
    facts = {_FORMAT: str(FORMAT_VERSION), _HEADER: json.dumps(header, allow_nan=False)}
    blob = sealed(pack(state, facts | UNSEALED))
    if _header_bytes(blob) > _MOST_HEADER_BYTES:
        raise InputError("this policy's names and settings take over 16 MB. Shorten the names, or drop some columns.")
    return blob


def _header_bytes(start: bytes) -> int:
    return int.from_bytes(start[:8], "little")


def unseal(blob: bytes, name: str) -> tuple[dict[str, Any], State]:
    """The header and the arrays. `name` is for messages."""
    try:
        facts = read_facts(blob)
        written_in = int(facts[_FORMAT])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError((_DAMAGED if _HEADER.encode() in blob else _FOREIGN).format(name)) from None
    if written_in > FORMAT_VERSION:
        raise InputError(f"{name} has format {written_in}; this afaray reads up to {FORMAT_VERSION}. Upgrade afaray.")
    if not is_intact(blob):
        raise InputError(_DAMAGED.format(name))
    try:
        return json.loads(facts[_HEADER]), unpack(blob, allow_pickle=False)
    except PickledState:
        raise InputError(f"{name} holds a pickle, which afaray never writes there and will not load.") from None
    except Exception:
        raise InputError(_DAMAGED.format(name)) from None


def read_file(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Make a policy file from results with `afaray export {path} --to FILE`.")
    try:
        # The header says how long the file is, so that a large file of another kind is never read.
        with path.open("rb") as file:
            start = file.read(8)
            if _header_bytes(start) > _MOST_HEADER_BYTES:
                raise InputError(f"{path} is not a policy file, or is damaged. Give what `afaray export` wrote.")
            start += file.read(_header_bytes(start))
            if _FORMAT.encode() not in start:
                return start
            return start + file.read(min(_array_bytes(start) + 1, path.stat().st_size))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give a file that `afaray export` wrote.") from None


def _array_bytes(header: bytes) -> int:
    try:
        arrays = (entry for key, entry in json.loads(header[8:]).items() if key != "__metadata__")
        return max((int(entry["data_offsets"][1]) for entry in arrays), default=0)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return 0


def check_free(path: Path, overwrite: bool, how: str) -> None:
    """`how` is the caller's word for overwriting."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or replace it with {how}.")


def write_file(path: Path, blob: bytes) -> None:
    try:
        with whole_file(path) as file:
            file.write(blob)
    except InputError as error:
        reason = getattr(error.__context__, "strerror", None) or "access was refused"
        raise InputError(f"{path} cannot be written: {reason}. Make room, or choose another place.") from None
