"""A network that learns its own filters."""

import torch
from torch import Tensor, nn

from earmark.components import setting
from earmark.networks.base import Net, Network
from earmark.networks.pooling import MeanAndPeak

_RUNS_IN_A_FILTER = 5
_LAYERS = [(1, 2), (1, 2), (2, 2), (2, 1)]  # widths, strides


class Raw(Network, name="raw"):
    """On the waveform: the log power of learnt pairs of filters, then four convolutions along time."""

    filters: int = setting(48, "pairs of filters; later layers have up to twice as many channels", ge=4, le=512)

    def build(self, bands: int, classes: int) -> Net:
        layers: list[nn.Module] = [_Filters(bands, self.filters), nn.BatchNorm1d(inputs := self.filters)]
        for times, stride in _LAYERS:
            outputs = times * self.filters
            layers += [nn.Conv1d(inputs, outputs, 5, stride, 2, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]
            inputs = outputs
        head = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * inputs, classes))
        return Net(nn.Sequential(*layers, MeanAndPeak()), head)


class _Filters(nn.Module):
    """A convolution over columns of samples is one over the waveform that strides by a column.

    The filters begin as tapered sines and cosines, denser at low pitches, since few clips cannot teach them from noise.
    """

    def __init__(self, run: int, count: int) -> None:
        super().__init__()
        size = run * _RUNS_IN_A_FILTER
        angles = torch.outer(torch.pi * torch.linspace(0.05, 0.98, count) ** 2, torch.arange(size))
        taps = torch.cat([angles.cos(), angles.sin()]) * torch.hann_window(size)
        self.taps = nn.Parameter(taps.unflatten(1, (-1, run)).mT.contiguous())

    def forward(self, runs: Tensor) -> Tensor:
        real, imaginary = nn.functional.conv1d(runs, self.taps, padding=_RUNS_IN_A_FILTER // 2).float().chunk(2, 1)
        power = nn.functional.avg_pool1d(real.square() + imaginary.square(), 4, ceil_mode=True)
        return (power + 1e-4).log()
