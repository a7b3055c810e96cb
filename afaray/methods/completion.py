"""`completion: true`: a generative model fills the blocked training values, so that training sees whole routes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from afaray.methods.contexts import COMPLETION, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.shared.pretrainings import MixtureStage
from afaray.methods.state import State
from afaray.models.mixture.model import Mixture
from afaray.problem import Problem, Rows

_MOST_DRAWS = 5
_FEWEST_DRAWS = 2
_ENOUGH_ROWS = 20_000
_ROWS_PER_PASS = 2048


class Completion(Pretraining):
    """The model that fills: the mixture that draws rows best, fitted on the incomplete rows."""

    name = COMPLETION
    purpose = "completion_model"

    def needs(self) -> Sequence[Pretraining]:
        return (MixtureStage(),)

    def train(self, context: TrainingContext) -> State:
        return context.pretrained[MixtureStage.name]["generative"]


def completed(
    problem: Problem, train: Rows, validation: Rows, state: State, generator: torch.Generator
) -> tuple[Rows, Rows]:
    """Several copies of the training rows, one after another, each with its blocked values drawn given the label.

    Every row is copied equally often, or incomplete rows would outweigh the others. Copies share their row's
    position. An empty cell that can be bought stays empty, and an action that no training row has stays blocked.

    Validation rows come back as they are. Values drawn given their label would reward whatever agrees with the
    model, right or wrong, and values drawn without it would make good columns look like noise.
    """
    wanted = ~train.available & train.available.any(0)
    if not wanted.any():
        return train, validation
    mixture, unmasker = Mixture.from_state(state), problem.unmasker
    draws = min(_MOST_DRAWS, max(_FEWEST_DRAWS, math.ceil(_ENOUGH_ROWS / len(train))))
    copies, wanted = train.take(torch.arange(len(train)).repeat(draws)), wanted.repeat(draws, 1)
    for rows in wanted.any(1).nonzero()[:, 0].split(_ROWS_PER_PASS):
        values = copies.values[rows]
        drawn = mixture.draw_given(values, copies.labels[rows], generator)
        copies.values[rows] = values.where(unmasker.columns(~wanted[rows]), drawn)
    return replace(copies, available=copies.available | wanted), validation
