"""Rows in the very same state need one answer between them: at the first step, and long after on discrete data."""

import numpy as np
import torch
from torch import Tensor


def distinct_rows(*parts: Tensor) -> tuple[Tensor, Tensor]:
    """The first row of each kind, and each row's kind. Rows are of a kind if all `parts` [rows, ...] agree in bits."""
    arrays = [np.ascontiguousarray(part.numpy()).reshape(len(part), -1).view(np.uint8) for part in parts]
    keys = np.hstack(arrays)
    _, firsts, kinds = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return torch.tensor(firsts), torch.tensor(kinds)
