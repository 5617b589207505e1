"""Jain's VGG."""

from torch import nn

from earmark.networks.base import AsImage, Net, Network, conv_bn
from earmark.networks.pooling import Pooling


class Vgg(Network, name="vgg"):
    """Fifteen 3x3 convolutions of 64 to 512 channels, with max-pooling between their six groups."""

    def build(self, bands: int, classes: int) -> Net:
        layers: list[nn.Module] = [AsImage()]
        inputs = 1
        for width, depth in [(64, 1), (64, 2), (128, 3), (256, 3), (512, 3), (512, 3)]:
            if inputs > 1:
                layers.append(nn.MaxPool2d(2, ceil_mode=True))
            for _ in range(depth):
                layers += [conv_bn(inputs, width), nn.ReLU(inplace=True)]
                inputs = width
        return Net(nn.Sequential(*layers, Pooling()), nn.Linear(inputs, classes))
