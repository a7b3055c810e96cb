"""From an encoder's scores back to columns and actions."""

import torch
from torch import Tensor

from afaray.models.encoding import Encoder


def present(encoder: Encoder, values: Tensor) -> Tensor:
    """[rows, scores] bool: the scores whose column has a value in `values` [rows, columns]."""
    return ~values.isnan()[:, encoder.column_of_score]


def filled(encoder: Encoder, values: Tensor, scores: Tensor) -> Tensor:
    """`values` [rows, columns] with each NaN replaced by what `scores` [rows, scores] says, in the source's units.

    A category becomes its level of highest share.
    """
    # A column that never varied has no scale, and keeps its one value.
    unscaled = encoder.centre + (scores / encoder.inverse_scale).where(encoder.inverse_scale > 0, 0.0)
    sizes = encoder.column_of_score.bincount()
    starts = sizes.cumsum(0) - sizes
    guesses = unscaled[:, starts]
    for column in encoder.is_category[starts].nonzero()[:, 0].tolist():
        guesses[:, column] = unscaled[:, starts[column] : starts[column] + sizes[column]].argmax(1)
    return encoder.warp.inverse(guesses).where(values.isnan(), values)


def sum_by_action(encoder: Encoder, amounts: Tensor) -> Tensor:
    """[..., actions] from `amounts` [..., scores]. Known columns belong to no action and are left out."""
    totals = torch.zeros(*amounts.shape[:-1], encoder.n_actions + 1, dtype=amounts.dtype)
    return totals.index_add_(-1, encoder.action_of_score, amounts)[..., :-1]
