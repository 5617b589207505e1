"""Running a model over sounds of any length, many windows at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np
import torch
from torch import Tensor

from earmark.audio.decode import Samples
from earmark.audio.spectra import loudness
from earmark.audio.windows import clip_slack, padded, slide
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.hardware import autocast, pick_device, uses_bfloat16
from earmark.model.classifier import Classifier
from earmark.model.storage import load
from earmark.networks.base import for_prediction

Model = Classifier | PathLike
Window = tuple[int, Samples]
UNSURE_BELOW = 0.5
_SOUNDS_AHEAD, _WINDOWS_AHEAD = 32, 4


@dataclass(frozen=True)
class Verdict:
    probabilities: Samples
    embedding: Samples
    familiar: bool

    @property
    def guess(self) -> int:
        return int(self.probabilities.argmax())

    @property
    def confidence(self) -> float:
        return float(self.probabilities.max())

    def is_sure(self, threshold: float = UNSURE_BELOW) -> bool:
        return self.familiar and self.confidence >= threshold


@dataclass(frozen=True)
class Heard:
    """One window of a sound."""

    start: int
    samples: Samples
    verdict: Verdict
    loudness: float


def check_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise EarmarkError(f"The threshold is a confidence from 0 to 1, not {threshold}.")
    return threshold


class Scorer:
    """A model made ready to predict on one device."""

    def __init__(self, model: Model, device: str = "auto", precision: str = "float32") -> None:
        self.device, self.precision = pick_device(device), precision
        uses_bfloat16(self.device, precision)
        self.model = for_prediction(model if isinstance(model, Classifier) else load(model), self.device)

    def clips(self, sounds: Iterable[Iterable[Samples]]) -> Iterator[Verdict | AudioError]:
        """A verdict on each whole sound, given as blocks at the model's rate."""
        for windows in self.windows(sounds, self.model.window, clip_slack(self.model.window)):
            try:
                yield self._pooled(windows)
            except AudioError as problem:
                yield problem

    def _pooled(self, windows: Iterator[Heard]) -> Verdict:
        first = last = next(windows)
        total, weight = first.verdict.embedding.astype(float) * first.loudness, first.loudness
        for last in windows:
            total, weight = total + last.verdict.embedding * last.loudness, weight + last.loudness
        return first.verdict if last is first else self._verdicts(torch.from_numpy(total / weight)[None])[0]

    def _verdicts(self, embeddings: Tensor) -> list[Verdict]:
        rows = embeddings.to(self.device, torch.float32)
        probabilities, familiar = self.model.judged(rows)
        return list(map(Verdict, probabilities.cpu().numpy(), rows.cpu().numpy(), familiar.tolist()))

    def windows(self, sounds: Iterable[Iterable[Samples]], hop: int, slack: int = 0) -> Iterator[Iterator[Heard]]:
        """For each sound, its windows. A bad sound raises `AudioError` from its own iterator and spares the rest."""
        cut = _read_ahead(_guarded(slide(blocks, self.model.window, hop, slack)) for blocks in sounds)
        numbered = ((number, window) for number, windows in enumerate(cut) for window in windows)
        for _, items in groupby(self._embedded(numbered), key=lambda item: item[0]):
            yield (_raised(heard) for _, heard in items)

    def _embedded(self, items: Iterator[tuple[int, Window | AudioError]]) -> Iterator[tuple[int, Heard | AudioError]]:
        while batch := list(islice(items, self.model.batch_size)):
            good = [padded(item[1], self.model.window) for _, item in batch if not isinstance(item, AudioError)]
            results = iter(self._embed(good) if good else [])
            for number, item in batch:
                yield number, item if isinstance(item, AudioError) else Heard(*item, *next(results))

    def _embed(self, windows: list[Samples]) -> Iterable[tuple[Verdict, float]]:
        waveforms = torch.from_numpy(np.stack(windows)).to(self.device)
        with autocast(self.device, self.precision):
            embeddings = self.model.embed(waveforms)
        return zip(self._verdicts(embeddings), loudness(waveforms).tolist(), strict=True)


def _guarded(windows: Iterator[Window]) -> Iterator[Window | AudioError]:
    try:
        yield from windows
    except AudioError as problem:
        yield problem


def _raised(item: Heard | AudioError) -> Heard:
    if isinstance(item, AudioError):
        raise item
    return item


def _read_ahead(sounds: Iterable[Iterator[Window | AudioError]]) -> Iterator[Iterator[Window | AudioError]]:
    """Decode the first windows of the coming sounds in other threads."""
    waiting: deque[tuple[Future[list[Window | AudioError]], Iterator[Window | AudioError]]] = deque()
    coming = iter(sounds)
    with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool:
        while True:
            for sound in islice(coming, _SOUNDS_AHEAD - len(waiting)):
                waiting.append((pool.submit(list, islice(sound, _WINDOWS_AHEAD)), sound))
            if not waiting:
                return
            first, rest = waiting.popleft()
            yield chain(first.result(), rest)
