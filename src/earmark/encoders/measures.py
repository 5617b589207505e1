"""Encoders with no weights, which measure what pretrained networks blur: exact pitch, and fast rhythm."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels, as_power, below_peak, decibels, power_spectrum
from earmark.encoders.base import Config, EncoderNet, Parts
from earmark.hardware import full_precision

_ENVELOPE_RATE, _RHYTHM_FRAME = 2000, 2048
_ZONES, _LOWEST_HZ = 16, 2


def _log_triangles(bins: int, lowest: float, count: int) -> Tensor:
    """Filters (bins, count) that sum to one, evenly spaced in the log of the bin number, and at least a bin wide."""
    centres = torch.logspace(torch.tensor(lowest).log10().item(), torch.tensor(bins - 1.0).log10().item(), count)
    widths = (centres * (centres[1] / centres[0] - 1)).clamp_min(1)
    return F.normalize((1 - (torch.arange(bins)[:, None] - centres).abs() / widths).relu(), p=1, dim=0)


class RhythmNet(EncoderNet):
    """The modulation spectrum: how much each band pulses at each rate from 1 to 1,000 Hz."""

    rate, max_seconds = None, 60

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        self.hop = max(rate // _ENVELOPE_RATE, 4)
        self.size = max(2 ** (2 * self.hop - 1).bit_length(), 2 * _ZONES)
        zones = (torch.arange(self.size // 2 + 1) * _ZONES - 1).clamp_min(0) // (self.size // 2)
        self.zones = nn.Buffer(F.one_hot(zones, _ZONES).float(), persistent=False)
        self.taper = nn.Buffer(torch.hann_window(self.size), persistent=False)
        self.slow_taper = nn.Buffer(torch.hann_window(_RHYTHM_FRAME), persistent=False)
        self.rates = nn.Buffer(_log_triangles(_RHYTHM_FRAME // 2 + 1, 2, 48), persistent=False)

    def forward(self, waveforms: Tensor) -> Parts:
        with full_precision(waveforms):
            frames = F.pad(waveforms, (0, self.size)).unfold(1, self.size, self.hop) * self.taper
            envelopes = (power_spectrum(frames, self.size) @ self.zones + 1e-12).sqrt().mT
            spans = F.pad(envelopes, (_RHYTHM_FRAME // 2,) * 2).unfold(2, _RHYTHM_FRAME, _RHYTHM_FRAME // 4)
            power = power_spectrum(spans * self.slow_taper, _RHYTHM_FRAME).mean(2)
            levels = decibels(power @ self.rates / power[..., :1].clamp_min(1e-20) + 1e-8)
        return [[levels.flatten(1)]]


class _OfMelBands(EncoderNet):
    rate, max_seconds = None, 60

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        self.mel = MelLevels(rate, 512, 256, 64)

    def levels(self, waveforms: Tensor) -> Tensor:
        return below_peak(self.mel(waveforms), 70)


class PitchNet(_OfMelBands):
    """The spectrum of the whole window, from 2 Hz up, and the peak of each mel band."""

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        self.thinning = max(rate // 1000, 1)
        self.low_taper = nn.Buffer(torch.hann_window(1024), persistent=False)
        self.low_bands = nn.Buffer(_log_triangles(257, _LOWEST_HZ, 48), persistent=False)

    def forward(self, waveforms: Tensor) -> Parts:
        with full_precision(waveforms):
            levels = self.levels(waveforms)
            mean = decibels(as_power(levels).mean(2))
            slow = F.avg_pool1d(F.pad(waveforms, (0, self.thinning))[:, None], self.thinning)[:, 0]
            spans = F.pad(slow, (512, 512)).unfold(1, 1024, 256) * self.low_taper
            low = power_spectrum(spans, 1024).mean(1)[:, :257] @ self.low_bands
            low = decibels(low / (1e5 * waveforms.square().mean(1, keepdim=True) + 1e-20) + 1e-5)
        return [[torch.cat([levels.amax(2), mean - mean.amax(1, keepdim=True), levels.std(2, correction=0), low], 1)]]


class PeakNet(_OfMelBands):
    """The share of what stands out that lies below each mel band. It is the same for a faint call as for a loud one."""

    def forward(self, waveforms: Tensor) -> Parts:
        with full_precision(waveforms):
            power = as_power(self.levels(waveforms))
            excess = (power.amax(2) - power.mean(2)) ** 2 + 1e-12
            below = (excess / excess.sum(1, keepdim=True)).cumsum(1)
        # Noise must not move the two ends, since each value is later scaled by its own spread.
        return [[below.clamp(0.125, 0.875)]]
