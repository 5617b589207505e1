"""Spectra and levels of a batch of waveforms, shaped (clips, samples)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.hardware import full_precision

FLOOR_DB = -60
_VALUES_IN_CACHE, _BANDS_IN_A_BLOCK = 2**20, 32


def peak_normalised(waveforms: Tensor) -> Tensor:
    return waveforms / waveforms.abs().amax(-1, keepdim=True).clamp_min(1e-20)


def has_sound(waveforms: Tensor) -> Tensor:
    return waveforms.amax(-1) > waveforms.amin(-1)


def decibels(power: Tensor) -> Tensor:
    return power.clamp_min(1e-10).log() * (10 / math.log(10))


def as_power(levels: Tensor) -> Tensor:
    return (levels * (math.log(10) / 10)).exp()


def below_peak(levels: Tensor, range_db: float) -> Tensor:
    """Each clip's (bands, frames) levels, from 0 dB at its loudest cell down to a floor. Silence is all floor."""
    peak = levels.amax((-2, -1), keepdim=True).clamp_min(range_db - 100)
    return (levels - peak).clamp_min(-range_db)


def above_floor(levels: Tensor) -> Tensor:
    """Levels moved so that the floor, the quiet quarter of the middle band, is at `FLOOR_DB`. Silence is all floor."""
    some = levels[..., ::4]
    quiet = some.topk(max(some.shape[2] // 4, 1), largest=False).values[..., -1]
    floor = quiet.topk(quiet.shape[1] // 2).values[:, -1]
    floor = torch.maximum(floor, levels.amax((1, 2)) - 70)
    return (levels - floor[:, None, None] + FLOOR_DB).clamp_min(FLOOR_DB - 20)


def frame_power(waveforms: Tensor, frames: int) -> Tensor:
    """The variance of each of `frames` equal stretches, so that a constant offset is not sound."""
    stretches = waveforms[:, : waveforms.shape[1] // frames * frames].unflatten(1, (frames, -1))
    return (stretches - stretches.mean(-1, keepdim=True)).square().mean(-1)


def loudness(waveforms: Tensor) -> Tensor:
    """The amplitude of each window's loudest fiftieth: its say in the verdict on a longer clip."""
    return frame_power(waveforms, min(50, waveforms.shape[1])).amax(1).sqrt() + 1e-20


def by_loudness(values: Tensor, amplitudes: Tensor, owners: Tensor, count: int) -> Tensor:
    """The (windows, values) of `count` clips as each one's mean by `loudness`. `owners` says whose each is."""
    weights = amplitudes.to(values.dtype)[:, None]
    totals = values.new_zeros(count, values.shape[1]).scatter_add(
        0, owners[:, None].expand_as(values), values * weights
    )
    return totals / weights.new_zeros(count, 1).scatter_add(0, owners[:, None], weights)


def mel_edges(rate: int, bands: int, *, slaney: bool = False) -> Tensor:
    """In Hz, from 0 to Nyquist. Band `b` rises from edge `b`, peaks at the next, and falls to the one after."""
    nyquist = rate / 2
    if not slaney:
        return 700 * torch.linspace(0, math.log1p(nyquist / 700), bands + 2, dtype=torch.float64).expm1()
    step = math.log(6.4) / 27
    top = 15 + math.log(nyquist / 1000) / step if nyquist > 1000 else nyquist * 0.015
    mels = torch.linspace(0, top, bands + 2, dtype=torch.float64)
    return torch.where(mels < 15, mels / 0.015, 1000 * torch.exp((mels - 15) * step))


def mel_filters(rate: int, fft_size: int, bands: int, *, slaney: bool = False) -> Tensor:
    """Triangles (bins, bands): HTK's of height one, or Slaney's of equal area."""
    edges = mel_edges(rate, bands, slaney=slaney)
    hertz = torch.fft.rfftfreq(fft_size, 1 / rate, dtype=torch.float64)[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    filters = torch.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clamp_min(0)
    return (filters * 2 / (high - low) if slaney else filters).float()


def power_spectrum(frames: Tensor, fft_size: int) -> Tensor:
    if torch.compiler.is_exporting():
        # ONNX Runtime's DFT is slow and coarse at sizes that are no power of two; a matrix product is neither.
        turns = torch.outer(torch.arange(frames.shape[-1]), torch.arange(fft_size // 2 + 1)) % fft_size
        angles = turns * (2 * math.pi / fft_size)
        return (frames @ angles.cos()).square() + (frames @ angles.sin()).square()
    spectrum = torch.fft.rfft(frames, fft_size)
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


class MelLevels(nn.Module):
    """Mel-band power in dB of centred frames, (clips, bands, frames). Always float32."""

    taper: Tensor
    filters: Tensor

    def __init__(self, rate: int, fft_size: int, hop: int, bands: int, *, taper: str = "hann", slaney: bool = False):
        super().__init__()
        self.fft_size, self.hop = fft_size, hop
        shape = torch.hann_window if taper == "hann" else torch.hamming_window
        self.register_buffer("taper", shape(fft_size), persistent=False)
        self.use_filters(mel_filters(rate, fft_size, bands, slaney=slaney))

    def use_filters(self, filters: Tensor) -> None:
        """Each group of bands hears only a stretch of the bins, so most of the whole product would be with zeros."""
        self.register_buffer("filters", filters, persistent=False)
        self._blocks = []
        for first in range(0, filters.shape[1], _BANDS_IN_A_BLOCK):
            bands = slice(first, first + _BANDS_IN_A_BLOCK)
            heard = filters[:, bands].any(1).nonzero()[:, 0].tolist() or [0]
            self._blocks.append((slice(heard[0], heard[-1] + 1), bands))

    def forward(self, waveforms: Tensor) -> Tensor:
        with full_precision(waveforms):
            if torch.compiler.is_exporting() or waveforms.is_cuda:
                return self._levels(waveforms)
            per_clip = (waveforms.shape[1] // self.hop + 1) * self.fft_size
            return torch.cat([self._levels(part) for part in waveforms.split(max(_VALUES_IN_CACHE // per_clip, 1))])

    def _levels(self, waveforms: Tensor) -> Tensor:
        half = self.fft_size // 2
        centred = F.pad(waveforms, (half, half), "reflect" if waveforms.shape[1] > half else "constant")
        frames = centred.unfold(1, self.fft_size, self.hop) * self.taper
        power = power_spectrum(frames, self.fft_size).mT
        return decibels(torch.cat([self.filters[bins, bands].T @ power[:, bins] for bins, bands in self._blocks], 1))
