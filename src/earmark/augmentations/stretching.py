"""A batched phase vocoder and resampler, with a factor (clips, 1) for each clip."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_FRAME_SECONDS = 0.046
_OVERLAP = 4
_SAMPLES_IN_CACHE = 2**19


def stretched(clips: Tensor, factors: Tensor, length: int, rate: int, ceiling: Tensor | None = None) -> Tensor:
    """The first `length` samples of each clip made `factors` times as long, with nothing above `ceiling` x Nyquist."""
    size = 2 ** round(math.log2(rate * _FRAME_SECONDS))
    ceiling = torch.ones_like(factors) if ceiling is None else ceiling
    group = len(clips) if clips.is_cuda else max(_SAMPLES_IN_CACHE // length, 1)
    parts = zip(clips.split(group), factors.split(group), ceiling.split(group), strict=True)
    return torch.cat([_vocoded(*part, length, size) for part in parts])


def _vocoded(clips: Tensor, factors: Tensor, ceiling: Tensor, length: int, size: int) -> Tensor:
    hop, device = size // _OVERLAP, clips.device
    taper = torch.hann_window(size, device=device)
    spectra = torch.fft.rfft(F.pad(clips, (size // 2, 2 * size)).unfold(1, size, hop) * taper)
    real, imaginary = spectra.real.contiguous(), spectra.imag.contiguous()
    magnitudes, angles = torch.hypot(real, imaginary), torch.atan2(imaginary, real)
    count, frames, bins = angles.shape
    times = (torch.arange(length // hop + _OVERLAP, device=device) / factors).clamp_max(frames - 2)
    rows = times.long() + torch.arange(count, device=device)[:, None] * frames

    def at(values: Tensor, later: int = 0) -> Tensor:
        return F.embedding(rows + later, values.flatten(0, 1))

    levels = at(magnitudes).lerp_(at(magnitudes, 1), times.frac()[..., None])
    levels *= torch.linspace(0, 1, bins, device=device) <= ceiling[..., None]
    advances = at(angles, 1).sub_(own := at(angles))
    turned = advances.cumsum(1).sub_(advances).add_(angles[:, :1]).sub_(own)
    # The bins of one partial must turn together, or they cancel: each follows the loudest of its neighbours.
    phases = own.add_(turned.gather(2, _loudest_neighbour(levels)))
    pieces = torch.fft.irfft(torch.complex(phases.cos().mul_(levels), phases.sin_().mul_(levels)))
    pieces = pieces.mul_(taper * hop / taper.square().sum()).unflatten(2, (_OVERLAP, hop))
    out = pieces[:, :, 0].clone()
    for part in range(1, _OVERLAP):
        out[:, part:] += pieces[:, :-part, part]
    return out.flatten(1)[:, size // 2 : size // 2 + length]


def _loudest_neighbour(levels: Tensor) -> Tensor:
    return F.max_pool1d(levels, 5, 1, 2, return_indices=True)[1]


def resampled(clips: Tensor, steps: Tensor, length: int) -> Tensor:
    """`length` samples of each clip, read every `steps` samples with linear interpolation."""
    places = torch.arange(length, device=clips.device, dtype=torch.float64) * steps
    below = places.long().clamp_max_(clips.shape[1] - 1)
    return clips.gather(1, below).lerp_(F.pad(clips, (-1, 1)).gather(1, below), places.frac_().float())
