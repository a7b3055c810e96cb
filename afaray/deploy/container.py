"""The bytes of a policy file: safetensors, with a JSON header that carries a format version and a checksum."""

import json
from pathlib import Path
from typing import Any

from afaray.errors import InputError
from afaray.methods.contexts import State
from afaray.methods.state import PickledState, pack, read_facts, unpack
from afaray.results.checksum import UNSEALED, is_intact, sealed
from afaray.results.location import whole_file

FORMAT_VERSION = 1
_FORMAT, _HEADER = "afaray_policy_format", "afaray_policy"
_DAMAGED = "{} is damaged or incomplete. Copy or export it again."
_FOREIGN = "{} is not a policy file. Give the file that `afaray export` wrote."


def seal(header: dict[str, Any], state: State) -> bytes:
    facts = {_FORMAT: str(FORMAT_VERSION), _HEADER: json.dumps(header, allow_nan=False)}
    return sealed(pack(state, facts | UNSEALED))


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
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give a file that `afaray export` wrote.") from None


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
