"""The part of this machine that a sweep may use. Ray knows a container's limits, but neither affinity nor SLURM's."""

import os

import psutil

_MEBIBYTE = 2**20


def allotted(cpus: int | None) -> dict[str, int]:
    """Arguments of `ray.init`. `cpus` is the user's own number, which stands."""
    from ray._common.utils import get_system_memory
    from ray._private import ray_constants, utils

    limits = [utils.get_num_cpus(override_docker_cpu_warning=True), _pinned_cpus(), _slurm_cpus()]
    arguments = {"num_cpus": cpus or max(1, int(min(filter(None, limits), default=1)))}
    if memory := min(_slurm_memory(), get_system_memory()):
        store = max(utils.resolve_object_store_memory(memory), ray_constants.OBJECT_STORE_MINIMUM_MEMORY_BYTES)
        arguments |= {"object_store_memory": store, "_memory": max(1, memory - store)}
    return arguments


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
