"""A seed's split, with missingness applied."""

from dataclasses import dataclass

import torch

from afaray.data.dataset import Dataset
from afaray.problem import Split
from afaray.problem.missingness import draw_blocks
from afaray.sweep.cells import View


@dataclass(frozen=True, eq=False)
class MaskedSplit:
    split: Split
    realised_rate: float
    """The share of available (row, action) pairs that were blocked, in the parts that missingness applies to."""


def masked_split(dataset: Dataset, view: View) -> MaskedSplit:
    split, missingness = dataset.split(view.seed), view.missingness
    parts = [split.train, split.validation, split.test]
    blocks: dict[int, torch.Tensor] = {}
    if missingness.rate:
        drawn = draw_blocks(missingness, dataset.problem, split, view.seed)
        blocks = {part: drawn[part] for part in {"train": (0, 1), "test": (2,), "both": (0, 1, 2)}[missingness.at]}
    for part, own in enumerate((dataset.training_blocks(view.seed) or []) if view.own_rule else []):
        blocks[part] = own | blocks[part] if part in blocks else own
    before = sum(int(parts[part].available.sum()) for part in blocks)
    for part, blocked in blocks.items():
        parts[part] = parts[part].block(blocked, dataset.problem.unmasker)
    after = sum(int(parts[part].available.sum()) for part in blocks)
    return MaskedSplit(dataset.initialised(Split(*parts), view.seed), (before - after) / max(1, before))
