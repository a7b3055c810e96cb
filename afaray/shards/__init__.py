"""Ray actors that split a cell's neighbour search or rollouts. Any number of them gives the same result."""

from afaray.shards.pool import Shards

__all__ = ["Shards"]
