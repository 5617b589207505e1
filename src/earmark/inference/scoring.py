"""A classifier's verdicts on windows and on whole sounds, and a detector's scores over time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from earmark.audio.decode import Samples
from earmark.audio.spectra import by_loudness, loudness
from earmark.audio.windows import clip_slack, slide, stitched
from earmark.data.sounds import Sound
from earmark.errors import AudioError
from earmark.hardware import autocast
from earmark.inference.runner import SURE, Cut, Runner
from earmark.model.classifier import Classifier
from earmark.model.detector import Detector
from earmark.progress import track

Sounds = Iterable[Iterable[Samples]]
"""Each sound as blocks at the model's rate."""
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
    def clips(self, sounds: Sounds) -> Iterator[Verdict | AudioError]:
        """A verdict on each whole sound."""
        window = self.model.window
        for windows in self.windows(slide(blocks, window, window, clip_slack(window)) for blocks in sounds):
            try:
                verdicts = (verdict for _, verdict in windows)
                whole = next(verdicts)
                while more := list(islice(verdicts, _WINDOWS_HELD)):
                    whole = self._pooled([whole, *more])
                yield whole
            except AudioError as problem:
                yield problem

    def judge(self, sounds: Sequence[Sound]) -> list[Verdict]:
        """Verdicts on sounds that are decoded already, and so cannot be bad."""
        verdicts = track(self.clips(sound.blocks() for sound in sounds), "Scoring", len(sounds))
        return [verdict for verdict in verdicts if isinstance(verdict, Verdict)]

    def windows(self, sounds: Iterable[Iterator[Cut]]) -> Iterator[Iterator[tuple[Cut, Verdict]]]:
        return self.run(sounds, self._judge)

    def _judge(self, waveforms: Tensor) -> list[Verdict]:
        with autocast(self.device, self.precision):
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
    def scores(self, sounds: Sounds) -> Iterator[Iterator[Samples]]:
        """For each sound, its scores in chunks (frames, classes)."""
        grid = self.model.hearing
        for windows in self.run((slide(blocks, grid.window, grid.hop) for blocks in sounds), self._score):
            yield stitched(((start, len(samples), own) for (start, samples), own in windows), grid.step, grid.margin)

    def peaks(self, sounds: Sounds) -> Iterator[Samples | AudioError]:
        """Each class's highest score in each sound."""
        for chunks in self.scores(sounds):
            try:
                yield np.max([chunk.max(0) for chunk in chunks if len(chunk)], 0)
            except AudioError as problem:
                yield problem

    def _score(self, waveforms: Tensor) -> list[Samples]:
        with autocast(self.device, self.precision):
            return list(self.model(waveforms).cpu().numpy())
