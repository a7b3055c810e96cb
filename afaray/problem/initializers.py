"""What a row shows for free before its first step. Known columns belong to no action, so they need nothing here."""

from dataclasses import replace

import torch

from afaray.problem.rows import Rows


def give_at_random(rows: Rows, count: int, generator: torch.Generator) -> Rows:
    """Reveal `count` of each row's available actions, or all of them if it has fewer."""
    draws = torch.rand(rows.available.shape, generator=generator).where(rows.available, 2.0)
    given = torch.zeros_like(rows.available).scatter_(1, draws.argsort(dim=1, stable=True)[:, :count], True)
    return replace(rows, given=given & rows.available)
