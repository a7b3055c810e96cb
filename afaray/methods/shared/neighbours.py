"""The search for the training rows that are nearest to what a row has shown."""

from torch import Tensor

from afaray.models.encoding import Encoder
from afaray.shards import Shards
from afaray.shards.neighbours import NeighbourSearch


def search_among(encoder: Encoder, scores: Tensor, available: Tensor, shards: Shards) -> NeighbourSearch:
    """The scores of one category together count as one column."""
    present = None if available.all() else encoder.spread(available)
    share_of_column = 1 / encoder.column_of_score.bincount()[encoder.column_of_score]
    return NeighbourSearch(scores, present, shards, share_of_column)
