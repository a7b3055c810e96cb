"""Random streams, each named by a seed and a fixed purpose."""

import numpy as np
import torch


def stream_seed(seed: int, purpose: str, index: int = 0) -> int:
    """A 63-bit seed that depends on these three values and nothing else."""
    sequence = np.random.SeedSequence(seed, spawn_key=(index, *purpose.encode()))
    return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))


def stream(seed: int, purpose: str, index: int = 0) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(seed, purpose, index))
