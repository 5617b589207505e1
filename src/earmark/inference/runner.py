"""Running a model over the windows of many sounds, a batch at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import batched, chain, groupby, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earmark.audio.decode import Samples
from earmark.audio.windows import filled
from earmark.data.sounds import window_key
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.hardware import pick_device, uses_bfloat16
from earmark.inference.sources import Stream
from earmark.jobs.threads import in_threads
from earmark.model.base import Model
from earmark.model.storage import load
from earmark.networks.base import for_prediction

SURE = 0.5
_SOUNDS_AHEAD, _WINDOWS_AHEAD = 16, 4


@dataclass(frozen=True, slots=True)
class Window:
    """`length` samples from `start` in a sound, which may be too few to fill it. The store knows it by `key`."""

    start: int
    length: int
    key: str
    samples: Callable[[], Samples]


def windows_of(stream: Stream, cuts: Iterable[tuple[int, Samples]]) -> Iterator[Window]:
    for start, samples in cuts:
        key = window_key(stream.recording, stream.offset + start, len(samples))
        yield Window(start, len(samples), key, samples.view)


def opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def check_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise EarmarkError(f"The threshold is a confidence from 0 to 1, not {threshold}.")
    return threshold


class Runner[M: Model]:
    """A model made ready on one device. `live` gives each result as soon as it can.

    Under the precision `auto`, what a frozen encoder makes of each window is `stored`.
    """

    stored: AbstractContextManager[Any] | None = None

    def __init__(self, model: M, device: str = "auto", precision: str = "float32", *, live: bool = False) -> None:
        self.device, self.precision, self._live = pick_device(device), precision, live
        uses_bfloat16(self.device, precision)
        self.model = self._ready(model)

    def _ready(self, model: M) -> M:
        return for_prediction(model, self.device)

    def waveforms(self, windows: Sequence[Window], places: Iterable[int] | None = None) -> Tensor:
        hearing, chosen = self.model.hearing, windows if places is None else [windows[at] for at in places]
        rows = [filled(window.samples(), hearing.window, hearing.padding) for window in chosen]
        return torch.from_numpy(np.stack(rows)).to(self.device)

    def run[R](
        self, sounds: Iterable[Iterator[Window]], job: Callable[[list[Window]], Sequence[R]]
    ) -> Iterator[Iterator[tuple[Window, R]]]:
        """Each sound's windows with their results. A bad sound raises `AudioError` from its own iterator only."""
        guarded = map(_guarded, sounds)
        first_two = list(islice(guarded, 2))
        coming = _read_ahead(chain(first_two, guarded)) if len(first_two) > 1 else first_two
        numbered = ((number, window) for number, windows in enumerate(coming) for window in windows)
        for _, items in groupby(self._in_batches(numbered, job), key=lambda item: item[0]):
            yield (_raised(result) for _, result in items)

    def _in_batches[R](
        self, items: Iterator[tuple[int, Window | AudioError]], job: Callable[[list[Window]], Sequence[R]]
    ) -> Iterator[tuple[int, tuple[Window, R] | AudioError]]:
        def done(batch: Sequence[tuple[int, Window | AudioError]]) -> list[tuple[int, tuple[Window, R] | AudioError]]:
            good = [each for _, each in batch if isinstance(each, Window)]
            with torch.no_grad():
                results = iter(job(good) if good else [])
            return [(number, each if isinstance(each, AudioError) else (each, next(results))) for number, each in batch]

        size = 1 if self._live else self.model.batch_size
        batches = batched(items, size)
        with self.stored or nullcontext():
            for batch in map(done, batches) if self._live else in_threads(done, batches, self.device):
                yield from batch


def _guarded(windows: Iterator[Window]) -> Iterator[Window | AudioError]:
    try:
        yield from windows
    except AudioError as problem:
        yield problem


def _raised[T](item: T | AudioError) -> T:
    if isinstance(item, AudioError):
        raise item
    return item


def _first_few[T](sound: Iterator[T]) -> list[T]:
    return list(islice(sound, _WINDOWS_AHEAD))


def _read_ahead[T](sounds: Iterator[Iterator[T]]) -> Iterator[Iterator[T]]:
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
