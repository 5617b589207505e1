"""Augmentations that change a clip's level, or add to it."""

import functools
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from earmark.augmentations.base import Augmentation, beside, uniform
from earmark.components import setting
from earmark.data.clips import Clip, Corpus
from earmark.data.folders import find_audio
from earmark.data.sounds import Sound, sounds_of
from earmark.errors import EarmarkError


class Gain(Augmentation, name="gain"):
    """Louder or softer."""

    min_gain_db: float = setting(-12.0, "least gain", ge=-120)
    max_gain_db: float = setting(12.0, "greatest gain", le=120)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        return clips * 10 ** (uniform(self.min_gain_db, self.max_gain_db, clips, generator) / 20)


class Noise(Augmentation, name="noise"):
    """A white hiss under the sound. A wholly silent clip stays silent."""

    min_snr_db: float = setting(10.0, "least signal-to-noise ratio", ge=-60)
    max_snr_db: float = setting(40.0, "greatest signal-to-noise ratio", le=200)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        noise = self.noise(clips, rate, generator)
        ratio = clips.norm(dim=1, keepdim=True) / noise.norm(dim=1, keepdim=True).clamp_min(1e-10)
        scale = ratio * 10 ** (uniform(self.min_snr_db, self.max_snr_db, clips, generator) / -20)
        return torch.addcmul(clips, noise, scale, out=noise)

    def noise(self, clips: Tensor, rate: int, generator: Generator) -> Tensor:
        return torch.randn(clips.shape, generator=beside(clips, generator), device=clips.device)


class BackgroundNoise(Noise, name="background-noise"):
    """A stretch of one of your recordings under the sound. Short ones repeat."""

    folder: str = setting("", "the folder of background recordings")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.folder or not Path(self.folder).exists():
            raise EarmarkError(f"background-noise needs `folder` to name a folder of recordings, not {self.folder!r}.")

    def noise(self, clips: Tensor, rate: int, generator: Generator) -> Tensor:
        sounds, size = self._sounds(rate), clips.shape[1]
        noise = torch.empty(clips.shape)
        for row, (which, where) in zip(noise, uniform(0, 1, noise, generator, 2).tolist(), strict=True):
            sound = sounds[int(which * len(sounds))]
            samples = torch.from_numpy(sound.read(int(where * max(sound.length - size, 0)), size))
            row.copy_(samples if len(samples) == size else samples.repeat(-(-size // len(samples)))[:size])
        return noise.to(clips.device, non_blocking=True)

    @functools.cached_property
    def _sounds(self) -> "functools._lru_cache_wrapper[list[Sound]]":
        corpus = Corpus(Path(self.folder), [Clip(path) for path in find_audio([self.folder])])
        return functools.cache(functools.partial(sounds_of, corpus))


class Compression(Augmentation, name="compression"):
    """Loud moments are turned down, so that quiet ones stand out more."""

    min_threshold_db: float = setting(-30.0, "lowest threshold, from the clip's loudest moment", ge=-120)
    max_threshold_db: float = setting(-10.0, "highest threshold, from the clip's loudest moment", le=0)
    min_ratio: float = setting(2.0, "least ratio", ge=1)
    max_ratio: float = setting(6.0, "greatest ratio", ge=1)
    response_ms: float = setting(20.0, "the stretch over which the level is measured", gt=0, le=1000)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        size, frame = clips.shape[1], max(round(rate * self.response_ms / 1000), 1)
        frames = F.pad(clips, (0, -size % frame)).unflatten(1, (-1, frame))
        levels = 20 * frames.norm(dim=2).clamp_min(1e-10).log10()
        threshold = levels.amax(1, keepdim=True) + uniform(
            self.min_threshold_db, self.max_threshold_db, clips, generator
        )
        slope = 1 / uniform(self.min_ratio, self.max_ratio, clips, generator) - 1
        gains = F.pad(10 ** ((levels - threshold).clamp_min(0) * slope / 20), (1, 1), "replicate")
        edges = torch.minimum(gains[:, :-1], gains[:, 1:])[..., None]  # the gain is down before a loud frame starts
        glide = torch.arange(frame, device=clips.device) / frame
        return edges[:, :-1].lerp(edges[:, 1:], glide).mul_(frames).flatten(1)[:, :size]
