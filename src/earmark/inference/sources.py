"""What users hand to `predict`, `embed` and `detect`: files, folders, arrays, or a stream of blocks."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from earmark.audio.arrays import mono
from earmark.audio.decode import STANDARD_INPUT, Samples, convert, open_audio
from earmark.data.folders import find_audio
from earmark.data.readers.objects import is_path
from earmark.errors import EarmarkError
from earmark.files import PathLike

Array = NDArray[Any] | torch.Tensor
Audio = PathLike | Array | Iterable[PathLike] | Iterable[Array]
_RAW_BYTES = 2**13


class Input:
    """One sound. Its `rate` and `seconds` are known once `blocks` has been read."""

    def __init__(self, sound: Path | Array | Iterator[Array], rate: int | None = None) -> None:
        self.path, self._sound = sound if isinstance(sound, Path) else None, sound
        if not self.path and rate is None:
            raise EarmarkError("An array does not say what its sample rate is. Pass `rate`.")
        self.rate, self.seconds, self.claimed_seconds = rate or 0, 0.0, 0.0

    @property
    def is_live(self) -> bool:
        return self.path == STANDARD_INPUT or isinstance(self._sound, Iterator)

    def blocks(self, rate: int) -> Iterator[Samples]:
        for block in self._read(rate):
            self.seconds += len(block) / rate
            yield block

    def _read(self, rate: int) -> Iterator[Samples]:
        if self.path and not (self.is_live and self.rate):
            with open_audio(self.path) as source:
                self.rate, self.claimed_seconds = source.rate, source.claimed_seconds
                yield from convert(self.path, source.blocks, source.rate, rate)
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
