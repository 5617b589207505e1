"""Running a model over the windows of many sounds, a batch at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby, islice
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from earmark.audio.decode import Samples
from earmark.audio.windows import filled
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.hardware import pick_device, uses_bfloat16
from earmark.model.base import Model
from earmark.model.storage import load
from earmark.networks.base import for_prediction

M = TypeVar("M", bound=Model)
R = TypeVar("R")
T = TypeVar("T")
Cut = tuple[int, Samples]
"""Where a window starts in its sound, and its samples, which may be too few to fill it."""
SURE = 0.5
_SOUNDS_AHEAD, _WINDOWS_AHEAD = 16, 4


def opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def check_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise EarmarkError(f"The threshold is a confidence from 0 to 1, not {threshold}.")
    return threshold


class Runner(Generic[M]):
    """A model made ready on one device. `live` gives each result as soon as it can."""

    def __init__(self, model: M, device: str = "auto", precision: str = "float32", *, live: bool = False) -> None:
        self.device, self.precision, self._live = pick_device(device), precision, live
        uses_bfloat16(self.device, precision)
        self.model = for_prediction(model, self.device)

    def run(
        self, sounds: Iterable[Iterator[Cut]], job: Callable[[Tensor], Sequence[R]]
    ) -> Iterator[Iterator[tuple[Cut, R]]]:
        """Each sound's windows with their results. A bad sound raises `AudioError` from its own iterator only."""
        guarded = map(_guarded, sounds)
        first_two = list(islice(guarded, 2))
        coming = _read_ahead(chain(first_two, guarded)) if len(first_two) > 1 else first_two
        numbered = ((number, cut) for number, cuts in enumerate(coming) for cut in cuts)
        for _, items in groupby(self._in_batches(numbered, job), key=lambda item: item[0]):
            yield (_raised(result) for _, result in items)

    def _in_batches(
        self, items: Iterator[tuple[int, Cut | AudioError]], job: Callable[[Tensor], Sequence[R]]
    ) -> Iterator[tuple[int, tuple[Cut, R] | AudioError]]:
        hearing = self.model.hearing
        while batch := list(islice(items, 1 if self._live else self.model.batch_size)):
            good = [filled(cut[1], hearing.window, hearing.padding) for _, cut in batch if isinstance(cut, tuple)]
            results = iter(job(torch.from_numpy(np.stack(good)).to(self.device)) if good else [])
            for number, cut in batch:
                yield number, cut if isinstance(cut, AudioError) else (cut, next(results))


def _guarded(cuts: Iterator[Cut]) -> Iterator[Cut | AudioError]:
    try:
        yield from cuts
    except AudioError as problem:
        yield problem


def _raised(item: T | AudioError) -> T:
    if isinstance(item, AudioError):
        raise item
    return item


def _first_few(sound: Iterator[T]) -> list[T]:
    return list(islice(sound, _WINDOWS_AHEAD))


def _read_ahead(sounds: Iterator[Iterator[T]]) -> Iterator[Iterator[T]]:
    """Decode the first windows of the coming sounds in other threads."""
    waiting: deque[tuple[Future[list[T]], Iterator[T]]] = deque()
    with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool:
        while True:
            for sound in islice(sounds, _SOUNDS_AHEAD - len(waiting)):
                waiting.append((pool.submit(_first_few, sound), sound))
            if not waiting:
                return
            first, rest = waiting.popleft()
            yield chain(first.result(), rest)
