"""A plug-in whose purchases a test can foresee."""

import torch

import afaray


class InOrder(afaray.Method):
    """Buys the first legal action in the table's order, and under a soft budget only two."""

    def policy(self, context):
        return self

    def act(self, observation):
        first = observation.best(torch.zeros(observation.legal.shape))
        return first.where(observation.steps < 2, afaray.STOP) if observation.can_stop else first
