"""Random streams, each named by a seed and a fixed purpose."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def stream_seed(seed: int, purpose: str, index: int = 0) -> int:
    """A 63-bit seed that depends on these three values and nothing else."""
    sequence = np.random.SeedSequence(seed, spawn_key=(index, *purpose.encode()))
    return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))


def stream(seed: int, purpose: str, index: int = 0) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(seed, purpose, index))


@contextmanager
def isolated(seed: int, purpose: str, index: int = 0) -> Iterator[None]:
    """One thread, and the global generators seeded: weight initialisation, dropout and plug-ins draw from those.

    Torch's global modes are set too, and put back afterwards, so that one method's changes cannot reach the next.
    """
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch_state, numpy_state, python_state = torch.get_rng_state(), np.random.get_state(), random.getstate()
    gpu_state = torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None
    number = stream_seed(seed, purpose, index + 1)
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    torch.default_generator.manual_seed(number)
    if gpu_state is not None:
        torch.cuda.manual_seed(number)
    np.random.seed(number % 2**32)
    random.seed(number)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        torch.set_rng_state(torch_state)
        if gpu_state is not None:
            torch.cuda.set_rng_state(gpu_state)
        np.random.set_state(numpy_state)
        random.setstate(python_state)
