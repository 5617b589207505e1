"""What users hand to `predict`, `embed` and `detect`: files, folders, arrays, or a stream of blocks."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from earmark.audio.arrays import mono
from earmark.audio.decode import STANDARD_INPUT, Samples, Source, convert, open_audio
from earmark.data.clips import Clip
from earmark.data.files import Facts
from earmark.data.folders import find_audio
from earmark.data.readers.objects import is_path
from earmark.data.sounds import Sound, recording_key
from earmark.errors import EarmarkError
from earmark.files import PathLike, file_digest

Array = NDArray[Any] | torch.Tensor
Audio = PathLike | Array | Iterable[PathLike] | Iterable[Array]
_RAW_BYTES = 2**13


@dataclass(frozen=True)
class Stream:
    """A sound as blocks at a model's rate, from `offset` in a `recording` that the store may know.

    A `sound` can also be read from the middle.
    """

    blocks: Iterable[Samples]
    recording: str = ""
    offset: int = 0
    sound: Sound | None = None

    @classmethod
    def of(cls, sound: Sound) -> "Stream":
        return cls(sound.blocks(), sound.recording, sound.offset, sound)


class Input:
    """One sound. Its `rate` and `seconds` are known once its stream has been used."""

    def __init__(self, sound: Path | Array | Iterator[Array], rate: int | None = None) -> None:
        self.path, self._sound = sound if isinstance(sound, Path) else None, sound
        if not self.path and rate is None:
            raise EarmarkError("An array does not say what its sample rate is. Pass `rate`.")
        self.rate, self.seconds, self.claimed_seconds = rate or 0, 0.0, 0.0

    @property
    def is_live(self) -> bool:
        return self.path == STANDARD_INPUT or isinstance(self._sound, Iterator)

    def stream(self, rate: int, facts: Facts | None = None) -> Stream:
        """With `facts`, a file is named by its content, and one that is known need not be read at all."""
        if not (facts and self.path and not self.is_live and os.access(self.path, os.R_OK) and self.path.is_file()):
            return Stream(self._blocks(rate))
        if file := facts.known(self.path):
            self.rate, self.seconds = file.rate, file.length(rate) / rate
            sound = Sound(Clip(self.path), file, rate, 0, file.length(rate))
            return Stream(self._blocks(rate), sound.recording, 0, sound)
        digest = file_digest(self.path)
        return Stream(self._blocks(rate, partial(facts.counting, self.path, digest, learnt=[])), recording_key(digest))

    def _blocks(self, rate: int, counting: Callable[[Source], Iterable[Samples]] | None = None) -> Iterator[Samples]:
        samples, self.seconds = 0, 0.0
        for block in self._read(rate, counting):
            samples += len(block)
            self.seconds = samples / rate
            yield block

    def _read(self, rate: int, counting: Callable[[Source], Iterable[Samples]] | None) -> Iterator[Samples]:
        if self.path and not (self.is_live and self.rate):
            with open_audio(self.path) as source:
                self.rate, self.claimed_seconds = source.rate, source.claimed_seconds
                yield from convert(self.path, counting(source) if counting else source.blocks, source.rate, rate)
        else:
            arrays = _raw_input() if self.path else self._sound if isinstance(self._sound, Iterator) else [self._sound]
            yield from convert("the array", (mono(array, self.rate) for array in arrays), self.rate, rate)


def inputs_of(audio: Audio, rate: int | None, *, streams: bool = False) -> list[Input]:
    """A list of arrays is so many sounds. With `streams`, an iterator of arrays is the blocks of one."""
    if is_path(audio) or isinstance(audio, np.ndarray | torch.Tensor):
        items: list[Any] = [audio]
    elif not isinstance(audio, Iterable):
        raise EarmarkError(f"Audio is a path, an array, or a list of them, not {type(audio).__name__}.")
    elif hasattr(audio, "columns"):
        raise EarmarkError('Pass the column that holds the audio, such as table["path"].')
    elif streams and isinstance(audio, Iterator):
        first = next(audio, None)
        if first is not None and not is_path(first):
            return [Input(chain([first], audio), rate)]
        items = [] if first is None else [first, *audio]
    else:
        items = list(audio)
    if len(items) == 1 and is_path(items[0]) and Path(items[0]) == STANDARD_INPUT:
        return [Input(STANDARD_INPUT, rate)]
    if all(map(is_path, items)):
        return [Input(path) for path in find_audio(items)]
    return [Input(Path(item)) if is_path(item) else Input(item, rate) for item in items]


def _raw_input() -> Iterator[Array]:
    """Standard input as 16-bit mono."""
    while len(content := sys.stdin.buffer.read(_RAW_BYTES)) > 1:
        yield np.frombuffer(content, "<i2", len(content) // 2)
