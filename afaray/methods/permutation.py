"""A static ranking by permutation importance (Breiman 2001)."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Pretraining, SharedClassifier
from afaray.methods.shared.fixed_order import FixedOrder, Ranked
from afaray.methods.shared.pictures import with_numbered_patches
from afaray.methods.state import State
from afaray.models.classifier import rows_in_batch, validation_states
from afaray.models.each_purchase import EachPurchase
from afaray.models.predictors.purchases import after_purchases
from afaray.problem import Policy
from afaray.problem.task import BOTH_TASKS

_REVISED = 12
"""The network's best actions, which a better predictor measures again."""


class _Settings(Pretraining.Settings):
    repeats: int = Field(2, ge=1)
    """Passes over the validation states (4,096, or fewer for very wide rows), each with new permuted values."""


class PermutationRanking(Pretraining):
    name = "permutation_ranking"
    version = 2

    class Settings(_Settings):
        pass

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return (SharedClassifier(),)

    @torch.no_grad()
    def train(self, context: TrainingContext) -> State:
        context = with_numbered_patches(context)
        rises = torch.stack([_rises_in_loss(context) for _ in range(self.settings.repeats)]).mean(0)
        prices = context.problem.prices
        ranking = (rises / prices.in_means(prices.full)).argsort(descending=True, stable=True)
        context.notes.ranking = [context.problem.actions[action] for action in ranking]
        return {"ranking": ranking, "importances": rises}


def _rises_in_loss(context: TrainingContext) -> Tensor:
    """[actions]: how much the loss grows when the action shows another row's values. -inf if no row has it."""
    model, encoder = context.classifier, context.classifier.encoder
    rows, subsets = validation_states(context.validation, context.generator)
    scores, exists = encoder.scores(rows.values), rows.available.any(0)
    odds = rows.available.T.float() + ~exists[:, None]
    # Each action's values come from a row that has them; the last column serves the known ones, which stay.
    donors = torch.multinomial(odds, len(rows), replacement=True, generator=context.generator).T
    donors = torch.cat([donors, torch.arange(len(rows))[:, None]], 1)
    weighed, totals = rows.available & ~subsets, torch.zeros(len(exists))
    for index in torch.arange(len(rows)).split(2 * rows_in_batch(rows)):
        both = torch.stack([scores[index], scores.gather(0, donors[index][:, encoder.action_of_score])], 1)
        for actions, logits in EachPurchase(model, scores[index], both).logits(subsets[index], exists):
            true, permuted = model.task.loss(logits, rows.labels[index, None]).unbind(2)
            totals[actions] += ((permuted - true) * weighed[index[:, None], actions].T).sum(1)
    rises = (totals / weighed.sum(0)).where(weighed.any(0), -torch.inf)
    if (predictor := context.better_predictor) is not None:
        problem = context.problem
        best = (rises / problem.prices.in_means(problem.prices.full)).argsort(descending=True, stable=True)[:_REVISED]
        both = torch.stack([rows.values, rows.values.gather(0, donors[:, problem.unmasker.action_of_column])], 1)
        logits = after_purchases(predictor, problem, rows.values, subsets, both, best.expand(len(rows), -1))
        true, permuted = model.task.loss(logits, rows.labels[:, None, None]).unbind(2)
        rises[best] = ((permuted - true) * weighed[:, best]).sum(0) / weighed[:, best].sum(0)
    return rises.where(weighed.any(0), -torch.inf)


class Permutation(FixedOrder):
    """Buys in one order for all rows: by the rise in validation loss when an action's values are permuted.

    Deviations from AFABench: the model is the shared predictor, not a network of its own, so there is no own
    classifier. The score is cross-entropy, not AUROC, and is divided by the price. It is averaged over random subsets
    of the other actions, because on complete rows two copies of a column hide each other's importance.
    """

    name = "permutation"
    tasks = BOTH_TASKS
    ignores_budget = True
    family = "static"
    reads_pictures = True
    alphas = (0.002, 0.06, 0.12, 0.2, 0.3)
    version = 2
    grids = {"default": {"repeats": [2, 8]}}

    class Settings(_Settings):
        pass

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return SharedClassifier(), PermutationRanking(**self.settings.model_dump())

    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        return Ranked(context.pretrained[PermutationRanking.name]["ranking"])
