"""A classifier's verdicts on windows and on whole sounds, and a detector's scores over time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn

from earmark.audio.decode import Samples
from earmark.audio.features import Features
from earmark.audio.spectra import by_loudness, loudness
from earmark.audio.windows import clip_slack, slide, stitched, window_starts
from earmark.data.sounds import Sound
from earmark.embeddings.sketches import StoredSketches
from earmark.embeddings.stored import StoredEmbeddings
from earmark.encoders import Embedder
from earmark.errors import AudioError
from earmark.hardware import autocast
from earmark.inference.runner import SURE, Runner, Window, windows_of
from earmark.inference.sources import Stream
from earmark.model.base import Model
from earmark.model.classifier import Classifier
from earmark.model.detector import Detector
from earmark.model.frame_heads import FrozenFrames
from earmark.networks.base import for_prediction
from earmark.progress import track

Sounds = Iterable[Stream]
UNFAMILIAR_SCALE = 0.01
_WINDOWS_HELD = 256


@dataclass(frozen=True)
class Verdict:
    """`loudness` is its say beside other windows of the same clip."""

    probabilities: Samples
    embedding: Samples
    familiar: bool
    loudness: float

    @property
    def guess(self) -> int:
        return int(self.probabilities.argmax())

    @property
    def confidence(self) -> float:
        return float(self.probabilities.max())

    @property
    def scores(self) -> Samples:
        """The probabilities, but under any useful threshold for an unfamiliar sound. Their order stays."""
        return self.probabilities * np.float32(1 if self.familiar else UNFAMILIAR_SCALE)

    def is_sure(self, threshold: float = SURE) -> bool:
        return self.familiar and self.confidence >= threshold


class ClipScorer(Runner[Classifier]):
    stored: StoredEmbeddings | None = None

    def _ready(self, model: Classifier) -> Classifier:
        if self.precision != "auto" or model.front_spec["kind"] != "frozen":
            return super()._ready(model)
        embedder, *after = model.front_end.children()
        assert isinstance(embedder, Embedder)
        self.stored = StoredEmbeddings(embedder, model.window, model.hearing.padding, self.device, self.precision)
        self._projection = for_prediction(nn.Sequential(*after), self.device)
        return for_prediction(model, self.device, without=embedder)

    def clips(self, sounds: Sounds) -> Iterator[Verdict | AudioError]:
        """A verdict on each whole sound."""
        window = self.model.window
        for windows in self.windows(sounds, partial(slide, window=window, hop=window, slack=clip_slack(window))):
            try:
                verdicts = (verdict for _, verdict in windows)
                whole = next(verdicts)
                for more in batched(verdicts, _WINDOWS_HELD):
                    whole = self._pooled([whole, *more])
                yield whole
            except AudioError as problem:
                yield problem

    def judge(self, sounds: Sequence[Sound]) -> list[Verdict]:
        """Verdicts on sounds that are decoded already, and so cannot be bad."""
        verdicts = track(self.clips(map(Stream.of, sounds)), "Scoring", len(sounds))
        return [verdict for verdict in verdicts if isinstance(verdict, Verdict)]

    def windows(
        self, sounds: Sounds, cut: Callable[[Iterable[Samples]], Iterable[tuple[int, Samples]]]
    ) -> Iterator[Iterator[tuple[Window, Verdict]]]:
        return self.run((windows_of(stream, cut(stream.blocks)) for stream in sounds), self._judge)

    def _judge(self, windows: list[Window]) -> list[Verdict]:
        waveforms = self.waveforms(windows)
        with autocast(self.device, self.precision):
            if self.stored:
                raw = self.stored.of([window.key for window in windows], waveforms.__getitem__)
                embeddings = self.model.network.body(self._projection(raw.to(self.device)))
            else:
                embeddings = self.model.embed(waveforms)
        return self._verdicts(embeddings, loudness(waveforms))

    def _pooled(self, parts: list[Verdict]) -> Verdict:
        embeddings = torch.from_numpy(np.stack([part.embedding for part in parts])).double()
        amplitudes = torch.tensor([part.loudness for part in parts], dtype=torch.float64)
        mean = by_loudness(embeddings, amplitudes, torch.zeros(len(parts), dtype=torch.long), 1)
        return self._verdicts(mean, amplitudes.sum()[None])[0]

    def _verdicts(self, embeddings: Tensor, amplitudes: Tensor) -> list[Verdict]:
        rows = embeddings.to(self.device, torch.float32)
        probabilities, familiar = self.model.judged(rows)
        return list(
            map(Verdict, probabilities.cpu().numpy(), rows.cpu().numpy(), familiar.tolist(), amplitudes.tolist())
        )


class FrameScorer(Runner[Detector]):
    stored: StoredSketches | None = None

    def _ready(self, model: Detector) -> Detector:
        if self.precision != "auto" or not isinstance(network := model.network, FrozenFrames):
            return super()._ready(model)
        hears = Features.create(model.front_spec["features"]), model.rate, model.window
        self.stored = StoredSketches(network.pyramid, network.others, *hears, self.device, self.precision)
        return for_prediction(model, self.device, without=network.pyramid)

    def scores(self, sounds: Sounds) -> Iterator[Iterator[Samples]]:
        """For each sound, its scores in chunks (frames, classes)."""
        grid = self.model.hearing
        for windows in self.run(map(self._windows, sounds), self._score):
            yield stitched(((window.start, window.length, own) for window, own in windows), grid.step, grid.margin)

    def _windows(self, stream: Stream) -> Iterator[Window]:
        """A sound whose sketches are all in the store is not decoded, unless one is evicted meanwhile."""
        grid, sound = self.model.hearing, stream.sound
        if self.stored and sound:
            length = min(grid.window, sound.length)
            known = [
                Window(start, length, sound.window_key(start, length), partial(sound.read, start, length))
                for start in window_starts(sound.length, grid.window, grid.hop)
            ]
            if all(window.key in self.stored.store for window in known):
                return iter(known)
        return windows_of(stream, slide(stream.blocks, grid.window, grid.hop))

    def peaks(self, sounds: Sounds) -> Iterator[Samples | AudioError]:
        """Each class's highest score in each sound."""
        for chunks in self.scores(sounds):
            try:
                yield np.stack([chunk.max(0) for chunk in chunks if len(chunk)]).max(0)
            except AudioError as problem:
                yield problem

    def _score(self, windows: list[Window]) -> list[Samples]:
        with autocast(self.device, self.precision):
            if not (self.stored and isinstance(self.model.network, FrozenFrames)):
                return list(self.model(self.waveforms(windows)).cpu().numpy())
            sketch, sounding = self.stored.sketches([each.key for each in windows], partial(self.waveforms, windows))
            logits = self.model.network.logits([part.to(self.device) for part in sketch])
            return list(self.model.scores(logits, sounding.to(self.device)).cpu().numpy())


Scorer = ClipScorer | FrameScorer


def scorer_of(model: Model, device: str, precision: str, *, live: bool = False) -> Scorer:
    if isinstance(model, Detector):
        return FrameScorer(model, device, precision, live=live)
    assert isinstance(model, Classifier)
    return ClipScorer(model, device, precision, live=live)
