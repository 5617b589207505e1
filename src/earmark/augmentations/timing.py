"""Augmentations that move a clip in time or pitch. All keep its length."""

import math

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from earmark.augmentations.base import Augmentation, draws, uniform
from earmark.augmentations.stretching import resampled, stretched
from earmark.components import setting


class TimeShift(Augmentation, name="time-shift"):
    """The sound comes earlier or later; what leaves one end enters at the other."""

    max_share: float = setting(0.5, "greatest share of the length, either way", ge=0, le=1)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        cuts = self._cuts(len(clips), clips.shape[1], generator)
        halves = (clip.tensor_split([cut])[::-1] for clip, cut in zip(clips, cuts.tolist(), strict=True))
        return torch.cat([half for pair in halves for half in pair]).view(clips.shape)

    def origins(self, clips: Tensor, size: int, generator: Generator) -> Tensor:
        return ((torch.arange(size) + self._cuts(len(clips), size, generator).cpu()[:, None]) % size).to(clips)

    def _cuts(self, count: int, size: int, generator: Generator) -> Tensor:
        return (draws(-self.max_share, self.max_share, (count,), generator) * size).round().long() % size


class Speed(Augmentation, name="speed"):
    """Like a tape run fast or slow: nearest-sample resampling, then padding or cropping at a random place."""

    min_length: float = setting(0.5, "least factor on the length", ge=0.1)
    max_length: float = setting(1.5, "greatest factor on the length", le=10)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        places = self.origins(clips, clips.shape[1], generator).add_(1.5)
        return F.pad(clips, (1, 1)).gather(1, places.clamp_(0, clips.shape[1] + 1).long())

    def origins(self, clips: Tensor, size: int, generator: Generator) -> Tensor:
        factors = uniform(self.min_length, self.max_length, clips, generator)
        offsets = uniform(0, 1, clips, generator) * size * (factors - 1)
        return torch.addcmul(offsets / factors, torch.arange(size, device=clips.device).float(), 1 / factors)


class TimeStretch(Augmentation, name="time-stretch"):
    """Slower or faster at the same pitch, then cropped or padded at the end."""

    min_length: float = setting(0.8, "least factor on the length", ge=0.25)
    max_length: float = setting(1.25, "greatest factor on the length", le=4)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        return stretched(clips, self._factors(clips, generator), clips.shape[1], rate)

    def origins(self, clips: Tensor, size: int, generator: Generator) -> Tensor:
        return torch.arange(size, device=clips.device) / self._factors(clips, generator)

    def _factors(self, clips: Tensor, generator: Generator) -> Tensor:
        return uniform(math.log(self.min_length), math.log(self.max_length), clips, generator).exp()


class PitchShift(Augmentation, name="pitch-shift"):
    """Higher or lower at the same pace."""

    min_semitones: float = setting(-2.0, "lowest shift", ge=-24)
    max_semitones: float = setting(2.0, "highest shift", le=24)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        factors = 2 ** (uniform(self.min_semitones, self.max_semitones, clips, generator) / 12)
        longest = math.ceil(clips.shape[1] * 2 ** (self.max_semitones / 12))
        return resampled(stretched(clips, factors, longest, rate, ceiling=1 / factors), factors, clips.shape[1])
