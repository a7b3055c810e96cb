"""A static ranking by permutation importance (Breiman 2001)."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import PolicyContext, State, TrainingContext
from afaray.methods.contract import Pretraining, SharedClassifier
from afaray.methods.parts.fixed_order import FixedOrder, Ranked
from afaray.models.classifier import validation_states
from afaray.problem import Policy


class _Settings(Pretraining.Settings):
    repeats: int = Field(2, ge=1)
    """Passes over the 4,096 validation states, each with new permuted values."""


class PermutationRanking(Pretraining):
    name = "permutation_ranking"

    class Settings(_Settings):
        pass

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return (SharedClassifier(),)

    @torch.no_grad()
    def train(self, context: TrainingContext) -> State:
        rises = torch.stack([_rises_in_loss(context) for _ in range(self.settings.repeats)]).mean(0)
        prices = context.problem.prices
        ranking = (rises / (prices.full / prices.mean).float()).argsort(descending=True, stable=True)
        context.notes.ranking = [context.problem.actions[action] for action in ranking]
        return {"ranking": ranking, "importances": rises}


def _rises_in_loss(context: TrainingContext) -> Tensor:
    """[actions]: how much the loss grows when the action shows another row's values. -inf if no row has it."""
    model = context.classifier
    rows, subsets = validation_states(context.validation, context.generator)
    scores = model.encoder.scores(rows.values)
    rises = torch.full((context.problem.n_actions,), -torch.inf)
    for action in range(context.problem.n_actions):
        having = rows.available[:, action].nonzero()[:, 0]
        if not len(having):
            continue
        true, bought, labels = scores[having], subsets[having], rows.labels[having]
        bought[:, action] = True
        donors = true[torch.randperm(len(having), generator=context.generator)]
        permuted = donors.where(model.encoder.action_of_score == action, true)
        before, after = (functional.cross_entropy(model.logits(shown, bought), labels) for shown in (true, permuted))
        rises[action] = after - before
    return rises


class Permutation(FixedOrder):
    """Buys in one order for all rows: by the rise in validation loss when an action's values are permuted.

    Deviations from AFABench: the model is the shared classifier, not a network of its own, so there is no own
    classifier. The score is cross-entropy, not AUROC, and is divided by the price. It is averaged over random subsets
    of the other actions, because on complete rows two copies of a column hide each other's importance.
    """

    name = "permutation"
    family = "static"

    class Settings(_Settings):
        pass

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return SharedClassifier(), PermutationRanking(**self.settings.model_dump())

    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        return Ranked(context.pretrained[PermutationRanking.name]["ranking"])
