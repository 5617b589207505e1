"""A model that scores each class over time."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import has_sound
from earmark.hardware import full_precision
from earmark.model.architecture import FrontEnd
from earmark.model.base import Hearing, Model, Record

_FRAMES_AT_ONCE = 1024


@dataclass(frozen=True)
class FrameGrid(Hearing):
    """A score every `step` samples. Windows overlap, so that `margin` frames at either end are only context."""

    step: int
    margin: int

    @property
    def frames(self) -> int:
        return self.window // self.step

    @property
    def hop(self) -> int:
        return self.window - 2 * self.margin * self.step

    @property
    def step_seconds(self) -> float:
        return self.step / self.rate


@dataclass(frozen=True)
class Decision:
    """How each class's logits (windows, frames, classes) become scores that are over 0 where it sounds.

    They are averaged over `smoothing` frames, and less `thresholds`. An event then spreads, for up to `reach` frames,
    over its neighbours that fall short by less than `hold`.
    """

    smoothing: list[int]
    thresholds: list[float]
    reach: list[int]
    hold: list[float]

    def __call__(self, logits: Tensor) -> Tensor:
        scores = smoothed(logits, self.smoothing) - logits.new_tensor(self.thresholds)
        nearby = _by_width(scores, self.reach, lambda part, width: F.max_pool1d(part, 2 * width + 1, 1, width))
        return torch.minimum(scores + logits.new_tensor(self.hold), nearby)


def smoothed(logits: Tensor, widths: list[int]) -> Tensor:
    return _by_width(logits, widths, lambda part, width: running_mean(part.mT, width).mT)


def running_mean(values: Tensor, width: int) -> Tensor:
    """Of (windows, frames, values), over the odd number of frames nearest `width`."""
    return values if width < 2 else F.avg_pool1d(values.mT, width | 1, 1, width // 2, count_include_pad=False).mT


def _by_width(values: Tensor, widths: list[int], filtered: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Filter the classes that share a width together."""
    order = sorted(range(len(widths)), key=widths.__getitem__)
    parts = [filtered(values.mT[:, list(own)], width) for width, own in groupby(order, widths.__getitem__)]
    return torch.cat(parts, 1)[:, sorted(range(len(order)), key=order.__getitem__)].mT


class Detector(Model):
    """Gives windows scores (windows, frames, classes) from 0 to 1, on which each class's own threshold is at 0.5."""

    hearing: FrameGrid

    def __init__(
        self,
        front_end: FrontEnd,
        network: nn.Module,
        classes: list[str],
        hearing: FrameGrid,
        record: Record,
        *,
        task: str,
        decision: Decision,
    ) -> None:
        super().__init__(front_end, network, classes, hearing, record)
        self.task, self.decision = task, decision
        self.eval()

    def forward(self, windows: Tensor) -> Tensor:
        return self.scores(self.network(self.front_end(windows), windows), has_sound(windows))

    def scores(self, logits: Tensor, sounding: Tensor) -> Tensor:
        with full_precision(logits):
            return self.decision(logits.float()).sigmoid() * sounding[:, None, None]

    def outputs(self) -> int:
        silence = torch.zeros(1, 32 * self.hearing.step)
        return self.network(self.front_end(silence), silence).shape[2]

    @property
    def batch_size(self) -> int:
        return grid_windows_at_once(self.hearing, any(buffer.is_cuda for buffer in self.buffers()))


def grid_windows_at_once(grid: FrameGrid, on_gpu: bool) -> int:
    return max(_FRAMES_AT_ONCE * (16 if on_gpu else 1) // grid.frames, 1)
