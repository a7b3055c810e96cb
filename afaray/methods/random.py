"""The baseline that any policy has to beat."""

import torch
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.parts.fixed_order import FixedOrder
from afaray.problem import Observation, Policy


class RandomPolicy:
    def act(self, observation: Observation) -> Tensor:
        return observation.best(torch.rand(observation.legal.shape, generator=observation.generator))


class Random(FixedOrder):
    """Buys a legal action drawn uniformly, for each row and step anew."""

    name = "random"
    family = "baseline"
    alphas = (0.005, 0.06, 0.085, 0.11, 0.2)

    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        return RandomPolicy()
