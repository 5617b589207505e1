"""A timeline's windows through the frozen encoder."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import torch
from torch import Tensor, nn

from earmark.audio.spectra import FLOOR_DB
from earmark.hardware import autocast, uses_bfloat16
from earmark.learners.frames.timeline import Timeline
from earmark.model.detector import grid_windows_at_once
from earmark.model.frame_heads import AXES, FrozenFrames, Reduction
from earmark.networks.base import for_prediction
from earmark.progress import track

_FRAMES_FOR_AXES, _ROWS_FOR_AXES = 60_000, 8000
_CPU = torch.device("cpu")


class EncodedFrames:
    """The `levels` and `parts` of every window, on the host. Fits the reductions of `network` on the way."""

    def __init__(
        self, timeline: Timeline, front_end: nn.Module, network: FrozenFrames, device: torch.device, precision: str
    ) -> None:
        self._network, self._quick = network, for_prediction(network, device)
        self._device, self._precision = device, precision
        self._dtype = torch.bfloat16 if uses_bfloat16(_CPU, precision) else torch.float32
        self._size = grid_windows_at_once(timeline.grid, device.type == "cuda")
        # Pieces come in a random order, so that the first are a fair sample, and each is decoded once.
        order = torch.randperm(len(timeline.pieces))[timeline.owners].argsort(stable=True)
        batches, levels = order.split(self._size), []

        def heard() -> Iterator[list[Tensor]]:
            for windows in track(batches, "Embedding", len(batches)):
                levels.append(front_end(waveforms := timeline.waveforms(windows.tolist())).half())
                yield self._raw(levels[-1], waveforms.to(device))

        raw = heard()
        first = list(islice(raw, -(-_FRAMES_FOR_AXES // (self._size * timeline.grid.frames))))
        for at in range(len(network.reductions)):
            rows = torch.cat([batch[at].flatten(0, 1) for batch in first])
            sample = rows[torch.randperm(len(rows))[:_ROWS_FOR_AXES]].float()
            network.reductions[at] = Reduction().fit(sample, AXES[min(at, len(AXES) - 1)])
        self.parts = [part[order.argsort()] for part in self._reduced(chain(first, raw))]
        self.levels = torch.cat(levels)[order.argsort()]

    def encode(self, levels: Tensor) -> list[Tensor]:
        """The parts of levels that have no waveform. Those that need one are zero."""
        parts = self._reduced(self._raw(batch, None) for batch in levels.split(self._size))
        return parts + [part.new_zeros(len(levels), 1, part.shape[2]) for part in self.parts[len(parts) :]]

    def salience(self) -> Tensor:
        """How far each frame of each window stands out from the window's usual sound, (windows, frames)."""
        rises = []
        for levels in self.levels.split(64):
            above = (levels.float() - FLOOR_DB).clamp_min(0)
            rise = (above - above[..., ::4].median(2, keepdim=True).values - 6).relu()
            rises.append(rise.mean(1).unflatten(1, (-1, 2)).mean(2))
        return torch.cat(rises)

    def _raw(self, levels: Tensor, waveforms: Tensor | None) -> list[Tensor]:
        with autocast(self._device, self._precision):
            return [
                level.to(_CPU, self._dtype) for level in self._quick.raw(levels.to(self._device).float(), waveforms)
            ]

    def _reduced(self, batches: Iterable[list[Tensor]]) -> list[Tensor]:
        reduced = []
        for raw in batches:
            with autocast(_CPU, self._precision):
                reduced.append([part.to(self._dtype) for part in self._network.parts(raw)])
        return [torch.cat(parts) for parts in zip(*reduced, strict=True)]
