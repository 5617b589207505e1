"""A small network, made for time to accuracy on a laptop."""

import torch
from torch import Tensor, nn

from earmark.components import added_setting, setting
from earmark.networks.base import AsImage, Net, Network, conv_bn
from earmark.networks.pooling import Attention, MeanAndPeak

_LAYERS = [(1, (2, 2)), (2, (2, 2)), (2, (1, 1)), (4, (2, 2)), (4, (1, 1)), (8, (2, 1))]  # widths, strides
_RANGE_DB = 60
_LEAD_IN = 4  # frames of silence, since a trimmed clip starts right at the edge


class Compact(Network, name="compact"):
    """Six 3x3 convolutions, then the mean and the maximum over time."""

    width: int = setting(16, "channels of the first convolution; the last has eight times as many", ge=4, le=256)
    dropout: float = setting(0.1, "share of the embedding dropped in training", ge=0, lt=1)
    attention: bool = added_setting(False, "pool over time by learnt attention")

    def build(self, bands: int, classes: int) -> Net:
        return self._after(_LevelAndContrast(), 2, classes)

    def build_for_coefficients(self, rows: int, classes: int) -> Net:
        return self._after(nn.Sequential(nn.BatchNorm1d(rows), AsImage()), 1, classes)

    def _after(self, first: nn.Module, inputs: int, classes: int) -> Net:
        layers = [first]
        for times, stride in _LAYERS:
            layers += [conv_bn(inputs, times * self.width, stride=stride), nn.ReLU(inplace=True)]
            inputs = times * self.width
        head = nn.Sequential(nn.Dropout(self.dropout), nn.Linear(inputs if self.attention else 2 * inputs, classes))
        return Net(nn.Sequential(*layers, Attention(inputs) if self.attention else MeanAndPeak()), head)


class _LevelAndContrast(nn.Module):
    """Two channels-last pictures: the level, with silence at zero like a convolution's padding, and the level
    against its band's mean, in which the colour of a microphone or a voice cancels."""

    def forward(self, levels: Tensor) -> Tensor:
        level = nn.functional.pad((2 + 2 * levels / _RANGE_DB).relu(), (_LEAD_IN, 0))
        return torch.stack([level, 2 * (level - level.mean(2, keepdim=True))], 3).permute(0, 3, 1, 2)
