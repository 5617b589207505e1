"""Augmentations that hide part of a clip."""

import torch
from torch import Generator, Tensor

from earmark.augmentations.base import Augmentation, beside, draws, spans, uniform
from earmark.components import setting


class Occlusion(Augmentation, name="occlusion"):
    """One stretch of the clip falls silent."""

    min_share: float = setting(0.0, "least share of the length", ge=0, le=1)
    max_share: float = setting(0.25, "greatest share of the length", ge=0, le=1)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        occluded, places = clips.clone(), self._spans(len(clips), clips.shape[1], generator).tolist()
        torch._foreach_zero_([clip[start : start + n] for clip, (start, n) in zip(occluded, places, strict=True)])
        return occluded

    def origins(self, clips: Tensor, size: int, generator: Generator) -> Tensor:
        starts, lengths = self._spans(len(clips), size, generator).to(clips).split(1, 1)
        times = torch.arange(size).to(clips)
        return torch.where((times >= starts) & (times < starts + lengths), -1, times)

    def _spans(self, count: int, size: int, generator: Generator) -> Tensor:
        lengths = draws(self.min_share * size, self.max_share * size, (count, 1), generator).round()
        return torch.cat([draws(0, 1, (count, 1), generator) * (size - lengths + 1), lengths], 1).long()


class CutOut(Augmentation, name="cutout"):
    """One range of pitches drops out for a while."""

    domain = "features"
    min_share: float = setting(0.1, "least share of each axis", ge=0, le=1)
    max_share: float = setting(0.5, "greatest share of each axis", ge=0, le=1)
    fill_db: float = setting(-80.0, "the level left in the rectangle")

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        bands, frames = (
            spans(size, uniform(self.min_share, self.max_share, clips, generator), generator)
            for size in clips.shape[1:]
        )
        return clips.masked_fill(bands[:, :, None] & frames[:, None, :], self.fill_db)


class SpecAugment(Augmentation, name="specaugment"):
    """Whole bands and whole moments are replaced by the clip's mean level."""

    domain = "features"
    masks: int = setting(2, "masks on each axis", ge=1, le=32)
    max_band_share: float = setting(0.15, "greatest share of the bands in one mask", ge=0, le=1)
    max_time_share: float = setting(0.15, "greatest share of the frames in one mask", ge=0, le=1)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        bands, frames = (
            spans(size, uniform(0, share, clips, generator, self.masks), generator).to(clips.dtype)
            for size, share in zip(clips.shape[1:], (self.max_band_share, self.max_time_share), strict=True)
        )
        return clips.lerp(clips.mean((1, 2), keepdim=True), torch.maximum(bands[:, :, None], frames[:, None, :]))


class Dropout(Augmentation, name="dropout"):
    """Scattered values become the clip's mean and the rest spread to make up for it. Meant for embeddings."""

    domain = "features"
    share: float = setting(0.2, "share of the values dropped", ge=0, lt=1)

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        kept = torch.rand(clips.shape, generator=beside(clips, generator), device=clips.device) >= self.share
        return clips.mean((1, 2), keepdim=True).lerp(clips, kept / (1 - self.share))
