"""Two linear heads on a frozen encoder's frames. One hears what is sounding, in context; the other just when."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.encoders import Embedder
from earmark.encoders.pyramid import Pyramid, in_stretches
from earmark.hardware import full_precision
from earmark.model.detector import running_mean
from earmark.networks.base import stretched
from earmark.networks.fitted import Fitted, Reduction

AXES = (96, 128, 192, 192)
WHEN_PARTS = len(AXES)
CONTEXT = (3, 9, 37)
"""Frames of the coarsest level that are averaged: at a hop of 10 ms, about 0.5, 1.5 and 6 s."""
_OTHERS_GAIN, _NEARBY, _ROWS_FOR_AXES = 2, 17, 8000


def in_detail(coarse: Tensor) -> Tensor:
    """Where a sound starts and stops: coarse bands' levels, against the peak and the mean of the moments nearby."""
    with full_precision(coarse):
        levels = coarse.float().mT
        peak = F.max_pool1d(levels, _NEARBY, 1, _NEARBY // 2)
        rise = (levels - F.avg_pool1d(levels, _NEARBY, 1, _NEARBY // 2, count_include_pad=False)).relu()
        around = F.pad(rise, (1, 1), "replicate")
        return torch.cat([levels, (levels - peak).clamp_min(-15), rise, around[..., :-2], around[..., 2:]], 1).mT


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

    Any `others` add to the context.
    """

    def __init__(self, pyramid: Pyramid, others: Embedder | None = None) -> None:
        super().__init__()
        self.pyramid, self.others, self.heads = pyramid, others, FrameHeads()
        self.reductions = nn.ModuleList(Reduction() for _ in range(len(AXES) + bool(others)))

    def fit_reductions(self, sketch: Sequence[Tensor]) -> None:
        """The ResNet's parts of a sketch are on their principal axes already, and must keep their sizes."""
        for at, part in enumerate([in_detail(sketch[0]), *sketch[1:]]):
            rows, is_of_resnet = part.flatten(0, 1), 0 < at < len(AXES)
            sample, count = rows[torch.randperm(len(rows))[:_ROWS_FOR_AXES]].float(), AXES[min(at, len(AXES) - 1)]
            self.reductions[at] = Reduction().fit(sample, count, standardise=not is_of_resnet, whiten=True)

    def parts(self, sketch: Sequence[Tensor]) -> list[Tensor]:
        levels = in_detail(sketch[0]), *sketch[1:]
        reduced = [reduce(level) for reduce, level in zip(self.reductions, levels, strict=False)]
        return [
            *in_context(reduced[: len(AXES)]),
            *(_OTHERS_GAIN * F.normalize(x, dim=2) for x in reduced[len(AXES) :]),
        ]

    def logits(self, sketch: Sequence[Tensor]) -> Tensor:
        parts = self.parts(sketch)
        with full_precision(sketch[0]):
            return self.heads(parts)

    def forward(self, levels: Tensor, waveforms: Tensor) -> Tensor:
        return self.logits([*self.pyramid(levels), *([in_stretches(self.others, waveforms)] if self.others else [])])
