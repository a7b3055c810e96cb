import pytest
import torch

from afaray.models.images.resnet import ResNet
from tests.pictures import backbone, plain_resnet


@pytest.mark.parametrize("bottleneck", [False, True])
def test_it_computes_what_torchs_own_layers_do(bottleneck):
    plain = plain_resnet(bottleneck)
    pixels = torch.randint(256, (2, 3, 40, 40), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    network, standard = ResNet(backbone(plain).weights), (pixels / 255 - mean) / deviation
    with torch.no_grad():
        torch.testing.assert_close(network.features(pixels), plain(standard).mean((2, 3)))
        torch.testing.assert_close(network.features(pixels, 3), plain[:-1](standard).mean((2, 3)))
