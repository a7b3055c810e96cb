"""What one piece of work leaves for later ones. It saves time, and changes nothing else."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from afaray.methods.state import State, pack, unpack
from afaray.problem import Rows

# What does not fit is computed again.
_MOST_BYTES = 128 << 20


@dataclass(eq=False)
class Memo:
    """Of one problem and split."""

    entries: dict[Hashable, Any] = field(default_factory=dict)
    room: int = _MOST_BYTES

    def keep(self, key: Hashable, value: Any, n_bytes: int) -> None:
        if n_bytes <= self.room:
            self.entries[key] = value
            self.room -= n_bytes

    def recall(self, key: Hashable, compute: Callable[[], State]) -> State:
        """A fresh copy of what `compute` returns. `key` must settle that, and `compute` must draw from no stream."""
        if (blob := self.entries.get(key)) is None:
            self.keep(key, blob := pack(compute()), len(blob))
        return unpack(blob)

    def closed(self) -> "Memo":
        """For those who only read it."""
        return Memo(self.entries, 0)


def fingerprint(*parts: Tensor, after: bytes = b"") -> bytes:
    digest = hashlib.sha256(after)
    for part in parts:
        digest.update(f"{part.dtype} {part.shape}".encode())
        digest.update(part.numpy().tobytes())
    return digest.digest()


def rows_key(rows: Rows) -> bytes:
    """Within one view, these settle the values."""
    return fingerprint(rows.positions, rows.available, rows.given)
