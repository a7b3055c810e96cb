"""The checksum that stages and policy files carry in their safetensors header."""

import hashlib
import json
from typing import Any

_KEY = "sha256"
UNSEALED = {_KEY: "?" * 64}
"""Among a file's facts, it keeps the place that `sealed` fills."""


def sealed(blob: bytes) -> bytes:
    entry = f'"{_KEY}":"{{}}"'
    return blob.replace(entry.format(UNSEALED[_KEY]).encode(), entry.format(_checksums(blob)[1]).encode(), 1)


def is_intact(blob: bytes) -> bool:
    stated, found = _checksums(blob)
    return bool(stated == found)


def _checksums(blob: bytes) -> tuple[Any, str]:
    """The stated one, and that of the header as parsed, whose order of keys is arbitrary, and of the arrays' bytes."""
    end = 8 + int.from_bytes(blob[:8], "little")
    header = json.loads(blob[8:end])
    stated = header["__metadata__"].pop(_KEY, None)
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    digest.update(memoryview(blob)[end:])
    return stated, digest.hexdigest()
