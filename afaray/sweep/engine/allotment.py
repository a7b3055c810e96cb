"""The part of this machine that a sweep may use. Ray knows a container's limits, but neither affinity nor SLURM's."""

import os

import psutil

from afaray.sweep.engine.ray_private import machine_cpus, memory_arguments

_MEBIBYTE = 2**20


def allotted(cpus: int | None) -> dict[str, int]:
    """Arguments of `ray.init`. `cpus` is the user's own number, which stands."""
    limits = [machine_cpus(), _pinned_cpus(), _slurm_cpus()]
    arguments = {"num_cpus": cpus or max(1, int(min(filter(None, limits), default=1)))}
    return arguments | (memory_arguments(memory) if (memory := _slurm_memory()) else {})


def _pinned_cpus() -> int:
    return 0 if psutil.MACOS else len(psutil.Process().cpu_affinity())


def _slurm_cpus() -> int:
    return _setting("SLURM_CPUS_ON_NODE") or _setting("SLURM_CPUS_PER_TASK")


def _slurm_memory() -> int:
    """Bytes, or 0 without a limit. A job asks for its memory in one of three ways."""
    return _MEBIBYTE * (
        _setting("SLURM_MEM_PER_NODE")
        or _setting("SLURM_MEM_PER_CPU") * (_slurm_cpus() or _pinned_cpus())
        or _setting("SLURM_MEM_PER_GPU") * _setting("SLURM_GPUS_ON_NODE")
    )


def _setting(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 0
