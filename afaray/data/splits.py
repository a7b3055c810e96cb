"""The stratified 60/20/20 split."""

import numpy as np

from afaray.problem import stream_seed

HELD_OUT_SHARE = 0.2
FEWEST_ROWS_PER_CLASS = 3


def stratified_split(labels: np.ndarray, seed: int) -> list[np.ndarray]:
    """Training, validation and test positions, each shuffled. Every class appears in all three."""
    order = np.random.default_rng(stream_seed(seed, "split")).permutation(len(labels))
    shuffled = labels[order]
    part = np.zeros(len(labels), np.int8)
    rows_so_far = held_out_so_far = 0
    for label in np.unique(labels):
        members = np.flatnonzero(shuffled == label)
        # Rounding the running total keeps the overall shares right however many classes there are.
        rows_so_far += len(members)
        held_out = max(1, round(rows_so_far * HELD_OUT_SHARE) - held_out_so_far)
        held_out_so_far += held_out
        part[members[:held_out]] = 2
        part[members[held_out : 2 * held_out]] = 1
    return [order[part == number] for number in range(3)]
