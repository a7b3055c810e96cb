import torch

import afaray


class LeftToRight(afaray.Method):
    def policy(self, context):
        return self

    def act(self, observation):
        return observation.best(-torch.arange(observation.legal.shape[1]).expand_as(observation.legal))
