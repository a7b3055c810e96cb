"""A method of our own, which plans several purchases ahead."""

from afaray.methods.lookahead.method import Lookahead

__all__ = ["Lookahead"]
