"""What a cell asks of the cluster."""

import math
from collections.abc import Mapping

from pydantic import Field, field_validator

from afaray.data.keys import Keys
from afaray.errors import InputError

_BYTES_PER_GB = 1e9


class Resources(Keys):
    cpus: float = Field(1, ge=0.01)
    gpus: float = Field(0, ge=0)
    memory_gb: float = Field(0, ge=0)

    @field_validator("gpus")
    @classmethod
    def _can_be_granted(cls, gpus: float) -> float:
        if 0 < gpus < 0.01 or (gpus > 1 and gpus % 1):
            raise InputError(f"a cell cannot have {gpus:g} GPUs. Give a share of one, from 0.01, or a whole number.")
        return gpus

    @property
    def device(self) -> str:
        """Ray shows a worker only the GPUs that it was granted."""
        return "cuda" if self.gpus else "cpu"

    def for_ray(self) -> dict[str, float]:
        amounts = {"CPU": self.cpus, "GPU": self.gpus, "memory": round(self.memory_gb * _BYTES_PER_GB)}
        return {name: amount for name, amount in amounts.items() if amount}

    def times_in(self, node: Mapping[str, float]) -> int:
        """How many such cells fit on a node with these resources of Ray's."""
        return math.floor(min(node.get(name, 0) / amount for name, amount in self.for_ray().items()) + 1e-9)


def describe_amounts(amounts: Mapping[str, float]) -> str:
    words = [f"{amounts.get(name, 0):g} {name}{'' if amounts.get(name) == 1 else 's'}" for name in ("CPU", "GPU")]
    memory = [f"{round(amounts['memory'] / _BYTES_PER_GB, 2):g} GB"] if "memory" in amounts else []
    return ", ".join(words + memory)
