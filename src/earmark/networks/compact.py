"""A small network, made for time to accuracy on a laptop."""

import torch
from torch import Tensor, nn

from earmark.components import setting
from earmark.networks.base import AsImage, Net, Network, conv_bn

_ROWS = 4


class Compact(Network, name="compact"):
    """Six 3x3 convolutions, then mean and maximum over time of four frequency regions."""

    width: int = setting(16, "channels of the first convolution; the last has eight times as many", ge=4, le=256)
    dropout: float = setting(0.1, "share of the embedding dropped in training", ge=0, lt=1)

    def build(self, bands: int, classes: int) -> Net:
        layers: list[nn.Module] = [_Standardise(), AsImage()]
        inputs = 1
        for times, stride in [(1, 2), (2, 2), (2, 1), (4, 2), (4, 1), (8, 2)]:
            layers += [conv_bn(inputs, times * self.width, stride=stride), nn.ReLU(inplace=True)]
            inputs, bands = times * self.width, -(-bands // stride)
        rows = _ROWS if bands % _ROWS == 0 else 1
        head = nn.Sequential(nn.Dropout(self.dropout), nn.Linear(inputs * rows, classes))
        return Net(nn.Sequential(*layers, _OverTime(rows)), head)


class _Standardise(nn.Module):
    """Puts the floor of -80 dB at zero, so that a convolution's zero padding is silence."""

    def forward(self, levels: Tensor) -> Tensor:
        return levels / 40 + 2


class _OverTime(nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = rows

    def forward(self, maps: Tensor) -> Tensor:
        cells = maps.permute(0, 2, 3, 1).unflatten(1, (self.rows, -1)).flatten(2, 3).float()
        return torch.add(cells.mean(2), cells.amax(2)).flatten(1) / 2
