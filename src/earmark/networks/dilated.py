"""A small network for events: fine in time, with a wide reach."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import FLOOR_DB
from earmark.components import setting
from earmark.errors import EarmarkError
from earmark.networks.base import Net, Network, conv_bn
from earmark.networks.pooling import MeanAndPeak

_ZONES = 4  # ranges of pitch that are kept apart


class Dilated(Network, name="dilated"):
    """Five 3x3 convolutions, then four along time with growing gaps. Gives a frame for every two of the log-mel."""

    width: int = setting(16, "channels of the first convolution; those along time have six times as many", ge=4, le=256)

    def build(self, bands: int, classes: int) -> Net:
        head = nn.Sequential(nn.Dropout(0.1), nn.Linear(12 * self.width, classes))
        return Net(nn.Sequential(_Frames(self.width), MeanAndPeak()), head)

    def build_for_coefficients(self, rows: int, classes: int) -> Net:
        raise EarmarkError("The dilated network takes levels in dB. Choose other features, or another network.")


def _layers(*shapes: tuple[int, int, tuple[int, int]]) -> nn.Sequential:
    return nn.Sequential(*(part for a, b, step in shapes for part in (conv_bn(a, b, stride=step), nn.ReLU(True))))


class _Frames(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = 6 * width
        self.fine = _layers((2, width, (2, 2)), (width, 2 * width, (2, 1)), (2 * width, 2 * width, (1, 1)))
        self.coarse = _layers((2 * width, 4 * width, (2, 2)), (4 * width, 4 * width, (2, 1)))
        self.from_fine, self.from_coarse = (conv_bn(times * width * _ZONES, hidden, 1) for times in (2, 4))
        self.along_time = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(hidden, hidden, (1, 3), padding=(0, gap), dilation=(1, gap), bias=False),
                nn.BatchNorm2d(hidden),
                nn.ReLU(True),
            )
            for gap in (1, 2, 4, 8)
        )
        self.joined = nn.Sequential(nn.ReLU(), conv_bn(hidden, hidden, 1), nn.ReLU(True))

    def forward(self, levels: Tensor) -> Tensor:
        pitch = torch.linspace(-1, 1, levels.shape[1], device=levels.device)[:, None].expand_as(levels)
        fine = self.fine(torch.stack([(levels - FLOOR_DB).clamp_min(-5) / 20, pitch], 3).permute(0, 3, 1, 2))
        wide = self.from_coarse(_zones(self.coarse(fine))).relu()
        for layer in self.along_time:
            wide = wide + layer(wide)
        return self.joined(self.from_fine(_zones(fine)) + F.interpolate(wide, (1, fine.shape[3])))


def _zones(maps: Tensor) -> Tensor:
    """The peak in each range of pitch, stacked as the channels of a picture one row high."""
    cells = maps.permute(0, 3, 2, 1)
    if extra := -cells.shape[2] % _ZONES:
        cells = F.pad(cells, (0, 0, 0, extra))
    return cells.unflatten(2, (_ZONES, -1)).amax(3).flatten(2)[:, None].permute(0, 3, 1, 2)
