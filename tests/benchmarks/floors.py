"""The bare torch time of network passes: no masks, losses, optimiser or bookkeeping around them."""

import time
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from unittest import mock

import torch
from torch import nn
from torch.nn import functional

from afaray.models import networks

_REPEATS = 10


def seconds_per_pass(widths, n_rows, backward=False):
    """Of a plain ReLU network with these layer `widths`, the inputs first."""
    layers = [nn.Linear(narrow, wide) for narrow, wide in pairwise(widths)]
    inputs = torch.randn(n_rows, widths[0])

    def once():
        hidden = inputs
        for layer in layers[:-1]:
            hidden = functional.relu(layer(hidden), inplace=True)
        outputs = layers[-1](hidden)
        if backward:
            outputs.backward(outputs.detach())

    with torch.set_grad_enabled(backward):
        once()
        started = time.process_time()
        for _ in range(_REPEATS):
            once()
    return (time.process_time() - started) / _REPEATS


@contextmanager
def counting_passes():
    """Counts the passes of every `mlp` inside, by widths, rows and whether a backward pass follows."""
    passes, forward = Counter(), nn.Sequential.forward

    def counted(network, inputs):
        outputs = forward(network, inputs)
        if isinstance(network[0], networks._Hidden):
            layers = [layer for layer in network if isinstance(layer, nn.Linear)]
            widths = (layers[0].in_features, *(layer.out_features for layer in layers))
            passes[widths, inputs.numel() // widths[0], outputs.requires_grad] += 1
        return outputs

    with mock.patch.object(nn.Sequential, "forward", counted):
        yield passes


def floor_of(passes):
    return sum(count * seconds_per_pass(*kind) for kind, count in passes.items())
