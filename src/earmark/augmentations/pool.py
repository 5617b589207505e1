"""A pool of augmentations, from which a view of a batch is drawn."""

from collections.abc import Callable
from typing import Annotated, Literal

import torch
from torch import Generator, Tensor

from earmark.augmentations.base import Augmentation
from earmark.components import Settings, chosen, setting


class Pool(Settings):
    """The weak or the strong augmentations of a recipe."""

    transforms: tuple[Annotated[Augmentation, chosen(Augmentation)], ...] = setting((), "augmentations", max_length=64)
    pick: Literal["one", "all"] = setting("one", "each clip gets one transform at random, or all in turn")
    probability: float = setting(1.0, "the chance that a transform picked for a clip is applied", ge=0, le=1)

    def view(
        self,
        features: Tensor,
        *,
        waveforms: Callable[[Tensor], Tensor],
        front_end: Callable[[Tensor], Tensor],
        rate: int,
        generator: Generator,
    ) -> Tensor:
        """Augment clean `features`. Only the rows that draw a waveform transform are fetched and computed again."""
        if not self.transforms:
            return features
        drawn = self._drawn(len(features), generator)

        def applied(domain: str, clips: Tensor, drawn: Tensor) -> Tensor:
            for transform, rows in zip(self.transforms, drawn, strict=True):
                if transform.domain == domain and rows.all():
                    clips = transform(clips, rate=rate, generator=generator)
                elif transform.domain == domain and rows.any():
                    at = rows.nonzero()[:, 0].to(clips.device, non_blocking=True)
                    clips = clips.index_copy(0, at, transform(clips[at], rate=rate, generator=generator))
            return clips

        redone = drawn[[transform.domain == "waveform" for transform in self.transforms]].any(0).nonzero()[:, 0]
        if len(redone):
            fresh = front_end(applied("waveform", waveforms(redone), drawn[:, redone]))
            features = features.index_copy(0, redone.to(features.device, non_blocking=True), fresh)
        return applied("features", features, drawn)

    def origins(self, features: Tensor, generator: Generator) -> Tensor:
        """The frame that each frame comes from, or -1, under one draw of those transforms that move sound in time."""
        count, _, size = features.shape
        origins = torch.arange(size, device=features.device).repeat(count, 1)
        for transform, rows in zip(self.transforms, self._drawn(count, generator), strict=True):
            if (moved := transform.origins(features, size, generator)) is not None:
                places = moved.round().long()
                further = origins.gather(1, places.clamp(0, size - 1)).masked_fill((places < 0) | (places >= size), -1)
                origins = torch.where(rows.to(features.device)[:, None], further, origins)
        return origins

    def in_place(self) -> "Pool":
        """This pool with sound left where it is. Each remaining transform keeps its chance."""
        kept = tuple(filter(None, (transform.in_place() for transform in self.transforms)))
        share = len(kept) / len(self.transforms) if kept and self.pick == "one" else 1
        return self.but(transforms=kept, probability=self.probability * share)

    def _drawn(self, count: int, generator: Generator) -> Tensor:
        shape = (len(self.transforms), count)
        drawn = torch.rand(shape, generator=generator, device=generator.device).cpu() < self.probability
        if self.pick == "one" and self.transforms:
            picks = torch.randint(shape[0], shape[1:], generator=generator, device=generator.device).cpu()
            drawn &= picks == torch.arange(shape[0])[:, None]
        return drawn
