"""Orders actions by greedy forward selection with a masked classifier."""

import torch
from torch import Tensor

from afaray.models.classifier import MaskedClassifier
from afaray.models.each_purchase import EachPurchase
from afaray.problem import Problem, Rows

_MOST_ROWS = 2048
_ONE_AT_A_TIME = 16
_CONTENDERS = 128


@torch.no_grad()
def forward_order(problem: Problem, classifier: MaskedClassifier, rows: Rows, first: Tensor) -> Tensor:
    """All actions, each next the one that lowers the loss on `rows` most per unit of cost.

    Those marked in `first` [actions] precede the others, and those that no row has come last. After 16 places ever
    more are filled at once, so that the number of rounds grows with the logarithm of the number of actions. A round
    weighs again only the 128 that did best when last weighed, or as many as it places.
    """
    exists = rows.available.any(0)
    rows = rows.first(_MOST_ROWS)
    scores, loss = classifier.encoder.scores(rows.values), classifier.stakes.loss
    purchases = EachPurchase(classifier, scores, scores[:, None])
    chosen, rates = torch.zeros_like(first), torch.full((problem.n_actions,), torch.inf)
    order: list[int] = []
    for tier in (first & exists, exists):
        while (left := tier & ~chosen).any():
            count = 1 if len(order) < _ONE_AT_A_TIME else min(len(order) // 4, int(left.sum()))
            weighed = left & rates.isinf()
            weighed[_best(rates, left, max(count, _CONTENDERS))] = True
            bought = (chosen & rows.available) | rows.given
            before = loss(classifier.logits(scores, bought), rows.labels)
            prices = problem.prices.in_means(problem.prices.given(chosen))
            for actions, logits in purchases.logits(bought, weighed):
                can_buy = rows.available[:, actions] & ~bought[:, actions]
                rates[actions] = ((before - loss(logits[:, :, 0], rows.labels)) * can_buy.T).mean(1) / prices[actions]
            order += _best(rates, weighed, count).tolist()
            chosen[order] = True
    return torch.tensor(order + (~exists).nonzero()[:, 0].tolist())


def _best(rates: Tensor, among: Tensor, count: int) -> Tensor:
    return rates.where(among, -torch.inf).argsort(descending=True, stable=True)[: min(count, int(among.sum()))]
