"""Recordings as frames from their stored sketches, for finding sounds like an example."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from earmark.audio.features import AboveFloor
from earmark.audio.windows import window_starts
from earmark.data.sounds import Sound
from earmark.embeddings.sketches import StoredSketches, give_axes
from earmark.encoders.pyramid import pretrained_pyramid
from earmark.jobs.threads import in_threads
from earmark.learners.frames.grid import choose_grid
from earmark.learners.frames.timeline import Piece, Timeline
from earmark.learners.recipe import Recipe
from earmark.model.detector import grid_windows_at_once
from earmark.networks.base import stretched
from earmark.networks.fitted import Reduction

_THINNING = 4  # frames of a timeline in one frame of the index
_AXES, _FRAMES_FOR_AXES, _WINDOWS_IN_A_STRETCH = 128, 40_000, 8


@dataclass(frozen=True, slots=True)
class Stretch:
    """Some of a recording's windows. Neighbours overlap, and it answers for the seconds from `first` up to `last`."""

    sound: Sound
    first: float
    last: float


class SoundIndex:
    """Its windows are those that a detector of these recordings would have, so the two share their sketches."""

    def __init__(self, sounds: Sequence[Sound], recipe: Recipe, device: torch.device) -> None:
        self._features, self.grid = choose_grid(AboveFloor(bands=128), sounds[0].rate, [], [s.seconds for s in sounds])
        self.step_seconds, self._precision = self.grid.step_seconds * _THINNING, recipe.precision
        self._pyramid, self.device = pretrained_pyramid(recipe.encoder)[0], device
        give_axes(self._pyramid, self._features.rows, device)
        self.stretches = self.stretches_of(sounds)
        drawn, left = [], _FRAMES_FOR_AXES * self.grid.step
        for at in torch.randperm(len(self.stretches)).tolist():
            sound = self.stretches[at].sound
            drawn.append(sound.part(0, min(self.grid.window, sound.length)))
            if (left := left - self.grid.window) < 0:
                break
        with self._stored:
            levels = zip(*(levels for _, levels in in_threads(self._sketched, drawn, device)), strict=True)
            samples = [torch.cat(own).flatten(0, 1).float() for own in levels]
        self._reductions = [Reduction().fit(sample, _AXES, standardise=False, whiten=True) for sample in samples]

    def __getstate__(self) -> dict[str, Any]:
        """A worker opens the store for itself, and is given its stretches."""
        return {key: value for key, value in vars(self).items() if key not in ("_stored", "stretches")}

    def stretches_of(self, sounds: Sequence[Sound]) -> list[Stretch]:
        grid, stretches = self.grid, []
        for sound in sounds:
            starts = window_starts(sound.length, grid.window, grid.hop)[:-1:_WINDOWS_IN_A_STRETCH] or [0]
            ends = [*(start + grid.window - grid.hop for start in starts[1:]), sound.length]
            edges = [0, *((start + grid.margin * grid.step) / grid.rate for start in starts[1:]), torch.inf]
            for at, (start, end) in enumerate(zip(starts, ends, strict=True)):
                stretches.append(Stretch(sound.part(start, end - start), edges[at], edges[at + 1]))
        return stretches

    def frames(self, stretches: Sequence[Stretch]) -> Iterator[Tensor]:
        """Each stretch's (frames, values)."""
        with self._stored:
            yield from in_threads(self._frames, (stretch.sound for stretch in stretches), self.device)

    def _frames(self, sound: Sound) -> Tensor:
        timeline, levels = self._sketched(sound)
        reduced = [reduce(level) for reduce, level in zip(self._reductions, levels, strict=True)]
        frames = torch.cat([stretched(level, reduced[0].shape[1]) for level in reduced], 2)
        return frames.flatten(0, 1)[timeline.places[::_THINNING] // _THINNING]

    def _sketched(self, sound: Sound) -> tuple[Timeline, list[Tensor]]:
        """The two coarsest levels of its windows."""
        timeline = Timeline([Piece(sound, 0, [])], [], self.grid)
        batches = torch.arange(len(timeline.starts)).split(grid_windows_at_once(self.grid, self.device.type == "cuda"))

        def sketch(windows: Tensor) -> list[Tensor]:
            keys = list(map(timeline.window_key, windows.tolist()))
            return self._stored.sketches(keys, lambda places: timeline.waveforms(windows[places].tolist()))[0][2:]

        return timeline, [torch.cat(own) for own in zip(*map(sketch, batches), strict=True)]

    @cached_property
    def _stored(self) -> StoredSketches:
        hears = self._features, self.grid.rate, self.grid.window
        return StoredSketches(self._pyramid, None, *hears, self.device, self._precision)
