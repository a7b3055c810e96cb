"""What the backbone makes of single patches, computed once in a process however often a patch is seen."""

import hashlib
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from afaray.models.images.resnet import ResNet
from afaray.problem import Problem, Rows
from afaray.problem.image import Image
from afaray.problem.patches import one_column_each

# A patch of 16 pixels has shrunk to one by the end of the third stage.
_STAGES = 3
_WIDEST_CODE = 256
# Every pass has this many patches, so that a code does not depend on which others were new at the time.
_PATCHES_PER_PASS = 128
_PICTURES_PER_PASS = 64


class PatchBook:
    """Numbers the distinct patches that it is shown, and keeps each one's code.

    The backbone sees a patch alone, so a code holds nothing of any other pixel.
    """

    def __init__(self, image: Image) -> None:
        assert image.backbone is not None
        self._image = image
        self.network = ResNet(image.backbone.weights)
        self.width = min(_WIDEST_CODE, self.network.width(_STAGES))
        self._number_of: dict[bytes, int] = {}
        self._codes = torch.empty(0, self.width, dtype=torch.float16)

    def numbers(self, pixels: Tensor, seen: Tensor) -> Tensor:
        """[rows, actions] float64: the number of each `seen` patch of `pixels` [rows, columns], and NaN elsewhere."""
        numbers = torch.full(seen.shape, torch.nan, dtype=torch.float64)
        for part, marked, result in zip(*(t.split(_PICTURES_PER_PASS) for t in (pixels, seen, numbers)), strict=True):
            patches = self._image.by_patch(part)[marked.view(-1, *self._image.grid)].byte()
            result[marked] = torch.tensor(self._enter(patches), dtype=torch.float64)
        return numbers

    def codes(self, numbers: Tensor) -> Tensor:
        """[patches, width]"""
        return self._codes[numbers.long()].float()

    def _enter(self, patches: Tensor) -> list[int]:
        keys = [hashlib.blake2b(patch.tobytes(), digest_size=16).digest() for patch in patches.numpy()]
        new = {key: place for place, key in enumerate(keys) if key not in self._number_of}
        if new:
            start, end = len(self._number_of), len(self._number_of) + len(new)
            if end > len(self._codes):
                self._codes, old = self._codes.new_empty(2 * end, self.width), self._codes
                self._codes[:start] = old[:start]
            parts = patches[list(new.values())].split(_PATCHES_PER_PASS)
            self._codes[start:end] = torch.cat([self._encode(part) for part in parts])
            self._number_of.update(zip(new, range(start, end), strict=True))
        return [self._number_of[key] for key in keys]

    def _encode(self, patches: Tensor) -> Tensor:
        features = self.network.features(patches[torch.arange(_PATCHES_PER_PASS) % len(patches)], _STAGES)
        # The root evens out the long tails of rectified outputs.
        return functional.adaptive_avg_pool1d(features.sqrt(), self.width)[: len(patches)]


_BOOKS: dict[str, PatchBook] = {}


def book_of(problem: Problem) -> PatchBook:
    """The process's book for this backbone. Only the latest is kept, for it grows to the size of the pictures."""
    assert problem.image is not None
    key = f"{problem.image.identity()} on {torch.empty(0).device}"
    if key not in _BOOKS:
        _BOOKS.clear()
        _BOOKS[key] = PatchBook(problem.image)
    return _BOOKS[key]


def numbered(problem: Problem, train: Rows, validation: Rows) -> tuple[Problem, Rows, Rows]:
    """Photographs with each patch's pixels replaced by its number, which a classifier reads just as well.

    Training then moves 196 numbers for a row and not 150,528. Anything but photographs is returned as it is.
    """
    if not problem.needs_backbone:
        return problem, train, validation
    book = book_of(problem)
    train, validation = (
        replace(rows, values=book.numbers(rows.values, rows.available)) for rows in (train, validation)
    )
    return one_column_each(problem), train, validation
