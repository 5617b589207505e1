"""A timeline's windows through the frozen encoder."""

from collections.abc import Iterable

import torch
from torch import Tensor

from earmark.audio.features import LogMel
from earmark.audio.spectra import FLOOR_DB
from earmark.embeddings.sketches import StoredSketches, give_axes
from earmark.hardware import autocast, uses_bfloat16
from earmark.jobs.threads import in_threads
from earmark.learners.frames.timeline import Timeline
from earmark.model.detector import grid_windows_at_once
from earmark.model.frame_heads import FrozenFrames
from earmark.progress import track

_FRAMES_FOR_AXES = 60_000
_CPU = torch.device("cpu")


class EncodedFrames:
    """The `levels` and `parts` of every window, on the host. Fits the reductions of `network` on the way."""

    def __init__(
        self, timeline: Timeline, features: LogMel, network: FrozenFrames, device: torch.device, precision: str
    ) -> None:
        grid, front_end = timeline.grid, features.build(timeline.grid.rate)
        give_axes(network.pyramid, features.rows, device)
        self._stored = StoredSketches(
            network.pyramid, network.others, features, grid.rate, grid.window, device, precision
        )
        self._network, self._device, self._precision = network, device, precision
        self._dtype = torch.bfloat16 if uses_bfloat16(_CPU, precision) else torch.float32
        self._size = grid_windows_at_once(grid, device.type == "cuda")
        # Pieces come in a random order, so that the first are a fair sample, and each is decoded once.
        order = torch.randperm(len(timeline.pieces))[timeline.owners].argsort(stable=True)
        batches = [windows.tolist() for windows in order.split(self._size)]

        def heard(batch: tuple[list[int], Tensor]) -> list[Tensor]:
            windows, waveforms = batch
            sketch, _ = self._stored.sketches(list(map(timeline.window_key, windows)), waveforms.__getitem__)
            return [front_end(waveforms).half(), *sketch]

        with self._stored:
            made = in_threads(heard, ((windows, timeline.waveforms(windows)) for windows in batches), device)
            levels, *sketch = map(torch.cat, zip(*track(made, "Embedding", len(batches)), strict=True))
        network.fit_reductions([part[: -(-_FRAMES_FOR_AXES // grid.frames)] for part in sketch])
        self.parts = self._reduced([part[rows] for part in sketch] for rows in order.argsort().split(self._size))
        self.levels = levels[order.argsort()]

    def encode(self, levels: Tensor) -> list[Tensor]:
        """The parts of levels that have no waveform. Those that need one are zero."""
        parts = self._reduced(in_threads(self._stored.of_levels, levels.split(self._size), self._device))
        return parts + [part.new_zeros(len(levels), 1, part.shape[2]) for part in self.parts[len(parts) :]]

    def salience(self) -> Tensor:
        """How far each frame of each window stands out from the window's usual sound, (windows, frames)."""
        rises = []
        for levels in self.levels.split(64):
            above = (levels.float() - FLOOR_DB).clamp_min(0)
            rise = (above - above[..., ::4].median(2, keepdim=True).values - 6).relu()
            rises.append(rise.mean(1).unflatten(1, (-1, 2)).mean(2))
        return torch.cat(rises)

    def _reduced(self, batches: Iterable[list[Tensor]]) -> list[Tensor]:
        reduced = []
        for sketch in batches:
            with autocast(_CPU, self._precision):
                reduced.append([part.to(self._dtype) for part in self._network.parts(sketch)])
        return [torch.cat(parts) for parts in zip(*reduced, strict=True)]
