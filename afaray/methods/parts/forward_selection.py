"""Orders actions by greedy forward selection with a masked classifier."""

import torch
from torch import Tensor

from afaray.methods.parts.myopic import relative_prices
from afaray.models.classifier import MaskedClassifier
from afaray.models.one_more import OneMore
from afaray.problem import Problem, Rows

_MOST_ROWS = 2048
_ONE_AT_A_TIME = 16


@torch.no_grad()
def forward_order(problem: Problem, classifier: MaskedClassifier, rows: Rows, first: Tensor) -> Tensor:
    """All actions, each next the one that lowers the loss on `rows` most per unit of cost.

    Those marked in `first` [actions] precede the others, and those that no row has come last. After 16 places ever
    more are filled at once, so that the number of rounds grows with the logarithm of the number of actions.
    """
    exists = rows.available.any(0)
    rows = rows.take(torch.arange(min(len(rows), _MOST_ROWS)))
    encoder, one_more = classifier.encoder, OneMore.of(classifier)
    scores = encoder.scores(rows.values)
    chosen = torch.zeros_like(first)
    order: list[int] = []
    for tier in (first & exists, exists):
        while (wanted := tier & ~chosen).any():
            bought = (chosen & rows.available) | rows.given
            held, offered = encoder.masked(scores, bought), encoder.masked(scores, rows.available & ~bought)
            before = classifier.stakes.loss(classifier(held), rows.labels)
            falls = torch.zeros(problem.n_actions)
            for actions, logits in one_more.logits(held, offered[:, None], wanted):
                falls[actions] = (before - classifier.stakes.loss(logits[:, :, 0], rows.labels)).mean(1)
            rates = (falls / relative_prices(problem, problem.prices.given(chosen))).where(wanted, -torch.inf)
            count = 1 if len(order) < _ONE_AT_A_TIME else min(len(order) // 4, int(wanted.sum()))
            order += rates.argsort(descending=True, stable=True)[:count].tolist()
            chosen[order] = True
    return torch.tensor(order + (~exists).nonzero()[:, 0].tolist())
