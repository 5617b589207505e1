"""An encoder with no weights: spectro-temporal modulation, after Chi, Ru and Shamma (2005)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels, as_power, below_peak
from earmark.encoders.base import Config, EncoderNet, Parts
from earmark.hardware import full_precision

_FRAME_RATE, _BANDS, _COMPRESSION = 100, 64, 0.15
_PER_BAND = (0, 0.03, 0.06, 0.12, 0.24, 0.42)  # cycles
_PER_FRAME = (0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
_BANDWIDTH, _BANDS_APART = 0.35, 4
_REACH, _STRIDE = 80, 4  # frames


def _gabor(offsets: Tensor, frequencies: tuple[float, ...], narrowest: float) -> Tensor:
    """Filters (2, frequencies, places, taps), cosine and sine. Only that of frequency 0 passes a steady level."""
    cycles = torch.tensor(frequencies)[:, None, None]
    widths = 2 * math.pi * (_BANDWIDTH * cycles).clamp_min(narrowest)
    bells = F.normalize((-((widths * offsets) ** 2) / 2).exp(), p=1, dim=-1)
    angles = 2 * math.pi * cycles * offsets
    waves = bells * torch.stack([angles.cos(), angles.sin()])
    return waves - bells * waves.sum(-1, keepdim=True) * (cycles > 0)


class RippleNet(EncoderNet):
    """How strongly each zone of the log-mel ripples, for each spacing across the bands and each rate in time."""

    rate, max_seconds = None, 60

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        hop = max(rate // _FRAME_RATE, 2)
        self.mel = MelLevels(rate, max(2 ** (3 * hop - 1).bit_length(), 2 * _BANDS), hop, _BANDS)
        places = torch.arange(_BANDS_APART / 2 - 0.5, _BANDS, _BANDS_APART)
        across = _gabor(torch.arange(_BANDS) - places[:, None], _PER_BAND, 0.015)
        along = _gabor(torch.arange(-_REACH, _REACH + 1)[None], _PER_FRAME, 0.005)
        self.across = nn.Buffer(across.flatten(0, 2), persistent=False)
        self.along = nn.Buffer(along.flatten(0, 2).T, persistent=False)

    def forward(self, waveforms: Tensor) -> Parts:
        with full_precision(waveforms):
            envelopes = as_power(_COMPRESSION * below_peak(self.mel(waveforms), 70))
            spans = F.pad(envelopes, (_REACH, _REACH), "replicate").unfold(2, 2 * _REACH + 1, _STRIDE)
            filtered = (self.across @ (spans @ self.along).flatten(2)).unflatten(2, (spans.shape[2], -1))
            (cc, cs), (sc, ss) = (half.chunk(2, 3) for half in filtered.chunk(2, 1))
            # Ripples that rise and ripples that fall count together.
            strengths = _length(cc - ss, cs + sc) + _length(cc + ss, cs - sc)
            loudest = F.max_pool1d(envelopes.amax(1, keepdim=True), _STRIDE, ceil_mode=True)
            means = (strengths * F.normalize(loudest, p=1, dim=2)[..., None]).sum(2)
            zones = means.unflatten(1, (-1, 2)).mean(2) / 2
        return [[(zones + 1e-3).log().flatten(1)]]


def _length(real: Tensor, imaginary: Tensor) -> Tensor:
    return (real.square() + imaginary.square() + 1e-12).sqrt()
