"""Recordings as compact frames in the cache, for finding sounds like an example."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmark.audio.features import AboveFloor
from earmark.data.annotations import Recording
from earmark.data.sounds import Sound
from earmark.encoders.pyramid import pretrained_pyramid
from earmark.files import content_digest, fingerprint
from earmark.hardware import autocast, uses_bfloat16
from earmark.learners.frames.grid import choose_grid
from earmark.learners.frames.timeline import Piece, Timeline, cut_pieces
from earmark.learners.recipe import Recipe
from earmark.model.frame_heads import Reduction
from earmark.networks.base import for_prediction, stretched
from earmark.progress import track
from earmark.store import Array, Store

THINNING = 4
"""Frames of a timeline in one frame of the index."""
_AXES, _WINDOWS_FOR_AXES, _WINDOW_FRAMES, _WINDOWS_AT_ONCE = 128, 160, 256, 4
_UNITS = 256  # a frame's values are about 0.1, and are stored as bytes


class SoundIndex:
    """The axes are fitted to a sample of a folder once, and again only when it has grown fourfold."""

    def __init__(self, sounds: Sequence[Sound], home: Path, recipe: Recipe, device: torch.device) -> None:
        features, self.grid = choose_grid(AboveFloor(bands=128), sounds[0].rate, [], _WINDOW_FRAMES, None)
        self.step_seconds = self.grid.step_seconds * THINNING
        self._front_end, self._device, self._precision = features.build(self.grid.rate), device, recipe.precision
        self._pyramid = for_prediction(pretrained_pyramid(recipe.encoder)[0], device)
        self.pieces = self.pieces_of(sounds)
        weights = sum(float(weight.sum()) for weight in self._pyramid.parameters())
        name = fingerprint("index", weights, self.grid, uses_bfloat16(device, recipe.precision))
        size = int(np.log2(sum(piece.sound.seconds for piece in self.pieces) + 1) // 2)
        keys = [fingerprint(home.resolve(), size, level) for level in range(2)]
        axes = list(Store("embeddings", name).each(keys, lambda places: [self._fitted_axes()[at] for at in places]))
        self._reductions = [Reduction(), Reduction()]
        for reduction, saved in zip(self._reductions, map(torch.from_numpy, axes), strict=True):
            reduction.mean, reduction.axes = saved[:, 0].to(device), saved[:, 1:].to(device)
        self._store = Store("embeddings", fingerprint(name, [content_digest(each.tobytes()) for each in axes]))

    def pieces_of(self, sounds: Sequence[Sound]) -> list[Piece]:
        return list(cut_pieces([Recording(sound.clip, ()) for sound in sounds], sounds, self.grid))

    def frames(self, pieces: Sequence[Piece]) -> Iterator[Tensor]:
        """Each piece's (frames, values)."""
        keys = [f"{piece.sound.recording}:{piece.sound.offset}+{piece.sound.length}" for piece in pieces]

        def make(places: list[int]) -> Iterable[Array]:
            return (self._encoded(pieces[at]) for at in track(places, "Indexing", len(places)))

        return (torch.from_numpy(array).float() / _UNITS for array in self._store.each(keys, make))

    def _encoded(self, piece: Piece) -> Array:
        timeline, parts = Timeline([piece], [], self.grid), []
        for levels in self._raw(timeline, range(len(timeline.starts))):
            with autocast(self._device, self._precision):
                reduced = [reduce(level) for reduce, level in zip(self._reductions, levels, strict=True)]
            parts.append(torch.cat([stretched(level, reduced[0].shape[1]) for level in reduced], 2).cpu())
        frames = torch.cat(parts).flatten(0, 1)[timeline.places[::THINNING] // THINNING]
        return (frames * _UNITS).round().clamp(-127, 127).to(torch.int8).numpy()

    def _fitted_axes(self) -> list[Array]:
        """For each level, its mean and then its axes, as columns."""
        drawn = torch.randperm(len(self.pieces))[:_WINDOWS_FOR_AXES].sort().values.tolist()
        timeline = Timeline([self.pieces[at] for at in drawn], [], self.grid)
        windows = torch.randperm(len(timeline.starts))[:_WINDOWS_FOR_AXES].sort().values.tolist()
        levels = zip(*self._raw(timeline, windows), strict=True)
        fitted = [Reduction().fit(torch.cat(own).flatten(0, 1).float().cpu(), _AXES) for own in levels]
        return [torch.cat([each.mean[:, None], each.axes], 1).numpy() for each in fitted]

    @torch.no_grad()
    def _raw(self, timeline: Timeline, windows: Sequence[int]) -> Iterator[list[Tensor]]:
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            levels = self._front_end(timeline.waveforms(windows[start : start + _WINDOWS_AT_ONCE]))
            with autocast(self._device, self._precision):
                raw = self._pyramid(levels.to(self._device))
            yield raw[2:]
