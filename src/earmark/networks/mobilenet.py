"""MobileNetV1, as laid out for audio."""

from torch import nn

from earmark.networks.base import AsImage, Net, Network, conv_bn
from earmark.networks.pooling import MeanPlusPeak

_BLOCKS = [(64, False), (128, True), (128, False), (256, True), (256, False), (512, True)]  # channels, halves
_BLOCKS += [(512, False)] * 5 + [(1024, True), (1024, False)]


class MobileNetV1(Network, name="mobilenet-v1"):
    """Thirteen depthwise-separable blocks, which halve by average pooling."""

    def build(self, bands: int, classes: int) -> Net:
        layers: list[nn.Module] = [AsImage(), *_unit(1, 32, halves=True)]
        inputs = 32
        for outputs, halves in _BLOCKS:
            layers += [*_unit(inputs, inputs, groups=inputs, halves=halves), *_unit(inputs, outputs, size=1)]
            inputs = outputs
        layers += [MeanPlusPeak(), nn.Dropout(0.5), nn.Linear(1024, 1024), nn.ReLU()]
        return Net(nn.Sequential(*layers), nn.Linear(1024, classes))


def _unit(inputs: int, outputs: int, *, size: int = 3, groups: int = 1, halves: bool = False) -> list[nn.Module]:
    layer = conv_bn(inputs, outputs, size, groups=groups)
    if halves:
        layer.insert(1, nn.AvgPool2d(2, ceil_mode=True))
    return [layer, nn.ReLU(inplace=True)]
