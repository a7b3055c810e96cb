"""The `imputer` setting of the static baselines: what their classifiers see in place of a value not bought."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.state import State
from afaray.models.imputers import ChainedImputer, Ice, MissForest
from afaray.problem import Classifier, Evidence

ImputerName = Literal["mean", "ice", "missforest"]
_ITERATIVE: dict[str | None, type[ChainedImputer]] = {"ice": Ice, "missforest": MissForest}


class ImputerStage(Pretraining):
    """An iterative imputer, fitted on training rows once for all the methods that use it."""

    name = "imputer"

    class Settings(Pretraining.Settings):
        kind: Literal["ice", "missforest"]

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        return _ITERATIVE[self.settings.kind].fit(context.problem, context.train.values, context.generator)


@dataclass(frozen=True, eq=False)
class _Imputed:
    classifier: Classifier
    imputer: ChainedImputer | None
    """None leaves the gaps to the classifier's encoder, which reads them as the training mean."""

    @property
    def final_only(self) -> bool:
        return self.imputer is not None

    def probabilities(self, evidence: Evidence) -> Tensor:
        values = evidence.values if self.imputer is None else self.imputer.fill(evidence.values)
        whole = Evidence(values, torch.ones_like(evidence.mask), torch.ones_like(evidence.bought))
        return self.classifier.probabilities(whole)


def imputer_stages(name: ImputerName | None) -> tuple[Pretraining, ...]:
    """What a method with this imputer adds to its `needs`."""
    return (ImputerStage(kind=name),) if name in _ITERATIVE else ()


def imputed(classifier: Classifier, name: ImputerName | None, context: PolicyContext) -> Classifier:
    """`classifier`, shown each row as if all of it were bought. With no imputer it stays as it is."""
    if name is None:
        return classifier
    kind = _ITERATIVE.get(name)
    return _Imputed(classifier, kind(context.problem, context.pretrained[ImputerStage.name]) if kind else None)
