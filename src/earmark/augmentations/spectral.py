"""Cheap stand-ins for waveform augmentations, worked on the log-mel so that it need not be computed again."""

import math

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from earmark.augmentations.base import Augmentation, uniform
from earmark.components import setting


class Warp(Augmentation, name="warp"):
    """The sound comes earlier or later, slower or faster, and a little higher or lower."""

    domain = "features"
    max_time_shift: float = setting(0.5, "greatest share of the length, wrapping round", ge=0, le=1)
    max_stretch: float = setting(1.25, "greatest factor on the length, up or down", ge=1, le=4)
    max_band_shift: float = setting(0.04, "greatest share of the bands", ge=0, le=1)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        _, bands, frames = clips.shape
        times, lift = self._drawn(clips, frames, generator)
        rows = (torch.arange(bands, device=clips.device) - lift * self.max_band_shift * bands).clamp(0, bands - 1)
        return _sampled(_sampled(clips, rows).mT.contiguous(), times).mT

    def origins(self, clips: Tensor, size: int, generator: Generator) -> Tensor:
        return self._drawn(clips, size, generator)[0]

    def _drawn(self, clips: Tensor, size: int, generator: Generator) -> tuple[Tensor, Tensor]:
        shift, stretch, lift = uniform(-1, 1, clips, generator, 3).split(1, 1)
        times = torch.arange(size, device=clips.device) - shift * self.max_time_shift * size
        return (times % size * self.max_stretch**stretch).clamp_max(size - 1), lift

    def in_place(self) -> Augmentation:
        return self.but(max_time_shift=0, max_stretch=1)


def _sampled(clips: Tensor, places: Tensor) -> Tensor:
    """Each clip's rows at fractional `places`, by linear interpolation."""
    count, size, _ = clips.shape
    below, first = places.long(), torch.arange(count, device=clips.device)[:, None] * size
    low, high = (F.embedding(first + at, clips.flatten(0, 1)) for at in (below, (below + 1).clamp_max(size - 1)))
    return low.lerp_(high, (places - below)[..., None])


class Equaliser(Augmentation, name="equaliser"):
    """Louder or softer, brighter or duller, as through another microphone."""

    domain = "features"
    max_gain_db: float = setting(6.0, "greatest change of the overall level and of each smooth curve", ge=0, le=60)
    curves: int = setting(3, "cosine curves over the bands; the first is a tilt", ge=0, le=32)
    floor_db: float = setting(-80.0, "the level of silence, which stays silent")

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        orders = torch.arange(self.curves + 1, device=clips.device)
        shapes = torch.outer(orders, torch.linspace(0, math.pi, clips.shape[1], device=clips.device)).cos()
        gains = uniform(-self.max_gain_db, self.max_gain_db, clips, generator, len(orders)) @ shapes
        return torch.addcmul(clips, gains.float()[..., None], (clips - self.floor_db).clamp_(0, 10), value=0.1)


class NoiseFloor(Augmentation, name="noise-floor"):
    """A steady hiss or rumble covers the quiet parts."""

    domain = "features"
    min_depth_db: float = setting(28.0, "least distance of the floor below the clip's peak", ge=0)
    max_depth_db: float = setting(110.0, "greatest distance of the floor below the clip's peak", ge=0)
    max_tilt_db: float = setting(10.0, "greatest rise or fall of the floor from the middle band to the edges", ge=0)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        slope = torch.linspace(-1, 1, clips.shape[1], device=clips.device)
        floor = uniform(-self.max_tilt_db, self.max_tilt_db, clips, generator) * slope
        floor -= uniform(self.min_depth_db, self.max_depth_db, clips, generator)
        return torch.maximum(clips, clips.amax((1, 2), keepdim=True) + floor[..., None])
