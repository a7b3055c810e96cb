"""A frozen ResNet (He et al. 2016) that runs from its weights alone, with no library but torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# ImageNet's, in which the backbones were trained.
_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)
_EPSILON = 1e-5


@dataclass(frozen=True, eq=False)
class _Convolution:
    """With its batch normalisation folded in."""

    weight: Tensor
    bias: Tensor
    stride: int

    @staticmethod
    def of(weights: Mapping[str, np.ndarray], name: str, norm: str, stride: int) -> "_Convolution":
        gain, shift, mean, variance = (
            torch.tensor(weights[f"{norm}.{part}"]) for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / (variance + _EPSILON).sqrt()
        weight = torch.tensor(weights[f"{name}.weight"]) * scale[:, None, None, None]
        return _Convolution(weight.contiguous(memory_format=torch.channels_last), shift - scale * mean, stride)

    def __call__(self, maps: Tensor) -> Tensor:
        groups = maps.shape[1] // self.weight.shape[1]
        return functional.conv2d(maps, self.weight, self.bias, self.stride, self.weight.shape[-1] // 2, groups=groups)


class _Block:
    def __init__(self, weights: Mapping[str, np.ndarray], name: str, stride: int) -> None:
        is_bottleneck = f"{name}.conv3.weight" in weights
        strides = (1, stride, 1) if is_bottleneck else (stride, 1)
        self.layers = [
            _Convolution.of(weights, f"{name}.conv{n}", f"{name}.bn{n}", s) for n, s in enumerate(strides, 1)
        ]
        self._shortcut = None
        if f"{name}.downsample.0.weight" in weights:
            self._shortcut = _Convolution.of(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride)

    def __call__(self, maps: Tensor) -> Tensor:
        inner = maps
        for layer in self.layers[:-1]:
            inner = layer(inner).relu_()
        return self.layers[-1](inner).add_(self._shortcut(maps) if self._shortcut else maps).relu_()


class ResNet:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._stem = _Convolution.of(weights, "conv1", "bn1", 2)
        self._stages = []
        for stage in range(1, 5):
            names = takewhile(lambda name: f"{name}.conv1.weight" in weights, (f"layer{stage}.{n}" for n in count()))
            self._stages.append([_Block(weights, name, 1 if n or stage == 1 else 2) for n, name in enumerate(names)])

    def width(self, stages: int = 4) -> int:
        return len(self._stages[stages - 1][-1].layers[-1].bias)

    @torch.no_grad()
    def features(self, pixels: Tensor, stages: int = 4) -> Tensor:
        """[pictures, width]: the mean output of the first `stages`. `pixels` [pictures, 3, height, width] run to 255.

        NaN reads as the mean colour.
        """
        mean, deviation = torch.tensor([_MEAN, _DEVIATION])[..., None, None]
        maps = ((pixels / 255 - mean) / deviation).nan_to_num_(0.0).contiguous(memory_format=torch.channels_last)
        maps = functional.max_pool2d(self._stem(maps).relu_(), 3, 2, 1)
        for stage in self._stages[:stages]:
            for block in stage:
                maps = block(maps)
        return maps.mean((2, 3))
