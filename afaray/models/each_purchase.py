"""A masked classifier's answer to every single further purchase, for tables and photographs alike."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from afaray.models.classifier import MaskedClassifier
from afaray.models.images.patch_encoding import PatchEncoder
from afaray.models.one_more import STATES_PER_PASS, OneMore


class EachPurchase:
    def __init__(self, classifier: MaskedClassifier, scores: Tensor, offers: Tensor) -> None:
        """`scores` [rows, scores] are what the rows hold, and `offers` [rows, draws, scores] what a purchase shows."""
        self._classifier, self._scores, self._offers = classifier, scores, offers
        encoder = classifier.encoder
        if not isinstance(encoder, PatchEncoder):
            self._one_more = OneMore.of(classifier)
            offered = encoder.masked(offers, torch.ones(encoder.n_actions))
            # Laid out input by input, as `OneMore` reads it.
            self._offered = offered.movedim(2, 0).contiguous().movedim(0, 2)

    def logits(self, bought: Tensor, wanted: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """As `OneMore.logits`, for rows that hold `bought` [rows, actions]."""
        encoder = self._classifier.encoder
        if not isinstance(encoder, PatchEncoder):
            yield from self._one_more.logits(encoder.masked(self._scores, bought), self._offered, wanted)
            return
        weights, offers = bought.float(), encoder.by_action(self._offers).movedim(2, 0)
        sums = encoder.sums(self._scores, weights)[:, None]
        for actions in wanted.nonzero()[:, 0].split(max(1, STATES_PER_PASS // offers.shape[1:3].numel())):
            added = functional.one_hot(actions, encoder.n_actions)[:, None, None]
            yield actions, self._classifier(encoder.pooled(sums + offers[actions], weights[:, None] + added))
