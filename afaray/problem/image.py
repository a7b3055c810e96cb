"""Rows that are pictures, bought patch by patch."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Backbone:
    """A pretrained ResNet. Its weights travel with the problem, so a worker needs neither a disk nor a network."""

    name: str
    weights: Mapping[str, np.ndarray]
    """Under timm's names."""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, array in sorted(self.weights.items()):
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Backbone":
        return self  # large, and never written into


@dataclass(frozen=True, eq=False)
class Image:
    """The columns are pixels, channel by channel and row by row. The actions are the patches, row by row."""

    shape: tuple[int, int, int]
    """Channels, height and width."""
    patch: int = 1
    """A patch's side in pixels, which divides the height and the width."""
    backbone: Backbone | None = None
    """If there is one, rows hold bytes and only methods that set `reads_pictures` run."""

    @property
    def grid(self) -> tuple[int, int]:
        return self.shape[1] // self.patch, self.shape[2] // self.patch

    def identity(self) -> Any:
        return [self.shape, self.patch, self.backbone and self.backbone.digest]

    def by_patch(self, values: Tensor) -> Tensor:
        """A view of `values` [rows, columns] as [rows, down, across, channels, patch, patch]."""
        down, across = self.grid
        return values.view(-1, self.shape[0], down, self.patch, across, self.patch).permute(0, 2, 4, 1, 3, 5)

    def shown(self, values: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        """`values` as floats with NaN outside the marked `patches` [rows, actions], and the mask of what is left."""
        seen, mask = torch.full(values.shape, torch.nan), torch.zeros(values.shape, dtype=torch.bool)
        marked = patches.reshape(-1, *self.grid).nonzero(as_tuple=True)
        self.by_patch(seen)[marked] = self.by_patch(values.contiguous())[marked].float()
        self.by_patch(mask)[marked] = True
        return seen, mask

    def columns_of_patches(self) -> list[list[int]]:
        columns = torch.arange(int(np.prod(self.shape)))
        return self.by_patch(columns).flatten(3).flatten(0, 2).tolist()

    def groups(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """Each patch's name, with those of its `columns`. Empty where a patch is a single column."""
        if self.patch == 1 and self.shape[0] == 1:
            return {}
        return {
            "patch_{}_{}".format(*divmod(number, self.grid[1])): [columns[place] for place in places]
            for number, places in enumerate(self.columns_of_patches())
        }
