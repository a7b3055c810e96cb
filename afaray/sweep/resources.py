"""What a cell asks of the cluster."""

from pydantic import Field

from afaray.data.options import Keys


class Resources(Keys):
    cpus: float = Field(1, gt=0)
    gpus: float = Field(0, ge=0)
    memory_gb: float = Field(0, ge=0)
