"""Where a corpus's clips lie among each other, and what the labels so far say about each."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from earmark.data.clips import Corpus
from earmark.data.files import audio_files
from earmark.data.reader import Data, read_corpus
from earmark.data.windowed import WindowedCorpus
from earmark.files import PathLike
from earmark.hardware import pick_device
from earmark.learners.embedded import Embedded
from earmark.learners.fitting import seeded
from earmark.learners.preparation import prepare
from earmark.learners.propagation.assessment import assess, describe
from earmark.learners.propagation.calibration import calibrated_head
from earmark.learners.propagation.cross_validation import HeldOut, Points, cross_validate
from earmark.learners.propagation.sources import groups_of
from earmark.learners.propagation.spreading import Spreading, part_weights, weighted
from earmark.learners.recipe_files import resolve
from earmark.model.architecture import spectral
from earmark.model.fitted import Whitening

_LONG_SECONDS, _WINDOWS_AT_ONCE = 30, 64


def read_pile(
    data: Data,
    unlabelled: PathLike | None,
    *,
    places: bool = False,
    saved: bool = True,
    must_have_unlabelled: bool = False,
) -> Corpus:
    """DATA to be labelled. If its folders leave nothing unlabelled, and hold long recordings, they are places."""
    corpus = read_corpus(data, unlabelled, places=places, saved=saved)
    if corpus.layout == "folder" and all(clip.label and clip.source == corpus.source for clip in corpus.clips):
        lengths = [file.seconds for file in audio_files(corpus).values()]
        if must_have_unlabelled or statistics.median(lengths) > _LONG_SECONDS:
            return read_corpus(data, unlabelled, places=True, saved=saved)
    return corpus


@dataclass(frozen=True)
class LabelFit:
    """Unit `points` for all clips. With two classes labelled, also `probabilities` and held-out outputs."""

    windowed: WindowedCorpus
    points: Tensor
    probabilities: Tensor | None = None
    held_out: HeldOut | None = None
    assessment: str = ""


class EmbeddedCorpus:
    """Embeds the corpus once. A recipe with no encoder, such as `scratch`, gets summaries of the log-mel."""

    def __init__(
        self, corpus: Corpus, recipe: PathLike | None, settings: Mapping[str, Any] | None, seed: int, device: str
    ) -> None:
        chosen = resolve(recipe, {**(settings or {}), "task": "one-label"}, corpus)
        self._seed, self._device = seed, pick_device(device)
        self._settings = chosen.learner if isinstance(chosen.learner, Spreading) else Spreading()
        with seeded(seed, self._device):
            self.windowed, embedder = prepare(corpus.having(clip for clip in corpus.clips if not clip.absent), chosen)
            if embedder:
                embedded = Embedded(embedder, self.windowed, self._device, chosen.precision)
                self._points = Points.of(
                    self.windowed, embedded.features[..., 0], embedded.sizes, embedded.raw, embedded.priors
                )
            else:
                front_end = spectral(chosen.features, self.windowed.rate, self.windowed.window).module
                windows = np.array_split(
                    every := np.arange(len(self.windowed.owners)), len(every) // _WINDOWS_AT_ONCE + 1
                )
                raw = torch.cat([_summary(front_end(self.windowed.waveforms(rows.tolist()))) for rows in windows])
                features = Whitening().fit(raw)(raw)[0]
                self._points = Points.of(self.windowed, features, [features.shape[1]], [raw])

    def fit(self, labels: Mapping[int, str] | None = None) -> LabelFit:
        """To the corpus's own labels, or else to `labels` for its clips by number. Clips with several are left out."""
        given = [s.clip.label if labels is None else labels.get(n, "") for n, s in enumerate(self.windowed.sounds)]
        sounds = [
            s.labelled("" if ";" in label else label) for s, label in zip(self.windowed.sounds, given, strict=True)
        ]
        windowed, parts = replace(self.windowed, sounds=sounds), self._points.parts
        with seeded(self._seed, self._device):
            if len(windowed.classes) < 2:
                return LabelFit(windowed, normalize(torch.cat(list(parts), 1)))
            groups, by_time = groups_of(windowed, parts)
            points = normalize(weighted(parts, part_weights(parts, windowed.labels, groups, self._points.priors)))
            held = cross_validate(self._points, windowed.labels, groups, self._settings)
            head = calibrated_head(points, windowed.labels, held, self._settings)
        probabilities = torch.cat([head(part) for part in points.split(4096)]).softmax(1)
        return LabelFit(windowed, points, probabilities, held, describe(assess(held, windowed, by_time)))


def _summary(levels: Tensor) -> Tensor:
    """Each band's mean, deviation and peak over time, and how fast it changes."""
    change = levels.diff(dim=2, prepend=levels[..., :1]).abs().mean(2)
    return torch.cat([levels.mean(2), levels.std(2, correction=0), levels.amax(2), change], 1)
