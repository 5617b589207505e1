"""Two linear heads on a frozen encoder's frames. One hears what is sounding, in context; the other just when."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.encoders import Embedder
from earmark.encoders.pyramid import Pyramid
from earmark.hardware import full_precision
from earmark.model.detector import running_mean
from earmark.model.fitted import Fitted
from earmark.networks.base import stretched

AXES = (96, 128, 192, 192)
WHEN_PARTS = len(AXES)
CONTEXT = (3, 9, 37)
"""Frames of the coarsest level that are averaged: at a hop of 10 ms, about 0.5, 1.5 and 6 s."""
_OTHERS_SECONDS, _OTHERS_GAIN = 3, 2


class Reduction(Fitted):
    """Frames standardised, reduced to their principal axes, half whitened, and of about unit length."""

    mean: Tensor
    axes: Tensor

    def fit(self, sample: Tensor, count: int) -> "Reduction":
        self.mean, deviation = sample.mean(0), sample.std(0, correction=0)
        deviation += 0.1 * deviation.mean() + 1e-6
        centred = sample - self.mean
        _, spread, axes = torch.svd_lowrank(centred / deviation, min(count, *sample.shape), niter=1)
        axes = axes / spread.clamp_min(1e-3 * spread[0] + 1e-6).sqrt() / deviation[:, None]
        self.axes = (axes / (centred @ axes).norm(dim=1).mean().clamp_min(1e-6)).contiguous()
        return self

    def forward(self, frames: Tensor) -> Tensor:
        return ((frames - self.mean.to(frames.dtype)) @ self.axes).float()


def in_context(levels: Sequence[Tensor]) -> list[Tensor]:
    """The reduced levels of a pyramid, and running means of its two coarsest."""
    detail, *stages = levels
    coarse = torch.cat([stages[1].unflatten(1, (-1, 2)).mean(2), stages[2]], 2)
    return [detail, *(F.normalize(x, dim=2) for x in (*stages, *(running_mean(coarse, width) for width in CONTEXT)))]


class FrameHeads(Fitted):
    """`what` and `when` have a row for each value of the parts that they hear, then one for the bias."""

    what: Tensor
    when: Tensor

    @classmethod
    def of(cls, what: Tensor, when: Tensor) -> "FrameHeads":
        heads = cls()
        heads.what, heads.when = what, when
        return heads

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        """`when` can veto a frame. It adds no evidence of its own."""
        what, when = _linear(parts[1:], self.what), _linear(parts[:WHEN_PARTS], self.when)
        return stretched(what, when.shape[1]) - 2 * F.softplus(-1 - when)


def _linear(parts: Sequence[Tensor], weights: Tensor) -> Tensor:
    """As if the parts were stretched to the first one's hop beforehand, which would cost eight times as much."""
    rows, by_frames = weights[:-1].split([part.shape[2] for part in parts]), dict[int, Tensor]()
    for part, own in zip(parts, rows, strict=True):
        by_frames[part.shape[1]] = (part @ own.to(part.dtype)).float() + by_frames.get(part.shape[1], 0)
    return sum((stretched(product, parts[0].shape[1]) for product in by_frames.values()), weights[-1])


class FrozenFrames(nn.Module):
    """From levels (windows, bands, frames) to logits (windows, frames / 2, classes).

    Any `others` hear the waveform itself, a few seconds at a time, and add to the context.
    """

    def __init__(self, pyramid: Pyramid, others: Embedder | None = None) -> None:
        super().__init__()
        self.pyramid, self.others, self.heads = pyramid, others, FrameHeads()
        self.reductions = nn.ModuleList(Reduction() for _ in range(len(AXES) + bool(others)))

    def raw(self, levels: Tensor, waveforms: Tensor | None) -> list[Tensor]:
        raw = self.pyramid(levels)
        if self.others and waveforms is not None:
            size = min(round(_OTHERS_SECONDS * self.others.rate), waveforms.shape[1])
            count = -(-waveforms.shape[1] // size)
            starts = [(waveforms.shape[1] - size) * at // max(count - 1, 1) for at in range(count)]
            raw.append(torch.stack([self.others(waveforms[:, start : start + size]) for start in starts], 1))
        return raw

    def parts(self, raw: Sequence[Tensor]) -> list[Tensor]:
        reduced = [reduce(level) for reduce, level in zip(self.reductions, raw, strict=False)]
        return [
            *in_context(reduced[: len(AXES)]),
            *(_OTHERS_GAIN * F.normalize(x, dim=2) for x in reduced[len(AXES) :]),
        ]

    def forward(self, levels: Tensor, waveforms: Tensor | None = None) -> Tensor:
        parts = self.parts(self.raw(levels, waveforms))
        with full_precision(levels):
            return self.heads(parts)
