"""Resampling inside a model, so that encoders of several rates can share one waveform, and export."""

import math
from fractions import Fraction

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.hardware import full_precision

_CROSSINGS, _BANDWIDTH, _MOST_PHASES = 24, 0.95, 1000


class Resampler(nn.Module):
    """A windowed sinc for each phase, as one matrix product. An odd ratio is met to within a part in a thousand."""

    kernels: Tensor

    def __init__(self, old_rate: int, rate: int) -> None:
        super().__init__()
        ratio = Fraction(old_rate, rate).limit_denominator(_MOST_PHASES)
        # Several periods at once, where they are short, make the product efficient.
        periods = max(128 // max(ratio.numerator, ratio.denominator), 1)
        self.old, self.new = ratio.numerator * periods, ratio.denominator * periods
        cutoff = _BANDWIDTH * min(self.new / self.old, 1)
        self.reach = math.ceil(_CROSSINGS / cutoff)
        taps = torch.arange(-self.reach, self.old + self.reach, dtype=torch.float64)[:, None]
        times = cutoff * (taps - torch.arange(self.new) * self.old / self.new)
        taper = (times.clamp(-_CROSSINGS, _CROSSINGS) * math.pi / (2 * _CROSSINGS)).cos() ** 4
        self.register_buffer("kernels", (cutoff * times.sinc() * taper).float(), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        if self.old == self.new:
            return waveforms
        with full_precision(waveforms):
            spans = F.pad(waveforms, (self.reach, self.reach + self.old)).unfold(1, len(self.kernels), self.old)
            return (spans @ self.kernels).flatten(1)[:, : waveforms.shape[1] * self.new // self.old]
