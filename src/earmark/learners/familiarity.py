"""Showing a newly trained model what its own sounds look like, clean and in hiss, and what plain backgrounds do."""

import zlib

import numpy as np
import torch
from torch import Tensor

from earmark.audio.decode import Samples
from earmark.audio.windows import filled
from earmark.data.synthetic import backgrounds
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.hardware import autocast
from earmark.learners.embedded import Embedded
from earmark.learners.window_store import WindowStore
from earmark.model.classifier import Classifier

_REMEMBERED = {"spectral": 250, "frozen": 1500, "fine-tuned": 400}
_MOST_IN_HISS, _SECONDS_IN_HISS, _HISS_DB = 60, 60, (8, 25)


@torch.no_grad()
def learn_what_is_familiar(model: Classifier, store: WindowStore, precision: str, embedded: Embedded | None) -> None:
    """Remember some training clips, labelled ones first. Windows of long recordings are too often background."""
    windowed = store.windowed
    order, is_labelled = torch.randperm(len(windowed.sounds)).numpy(), (windowed.labels != UNLABELLED).numpy()
    order = order if all(windowed.cut) else order[~np.array(windowed.cut)[order]]
    clips = order[np.argsort(~is_labelled[order], stable=True)][: _REMEMBERED[model.front_spec["kind"]]]
    spans = zip(windowed.firsts[clips], windowed.firsts[clips + 1], strict=True)
    loudest = np.array([first + windowed.shares[first:end].argmax() for first, end in spans])
    some = loudest[: min(_MOST_IN_HISS, max(_SECONDS_IN_HISS * windowed.rate // windowed.window, 1))]

    def embeddings(features: Tensor) -> Tensor:
        with autocast(store.device, precision):
            return torch.cat([model.network.body(part).float() for part in features.split(model.batch_size)])

    def of_sounds(sounds: Samples) -> Tensor:
        waveforms = torch.from_numpy(sounds)
        return embeddings(embedded.features_of(waveforms) if embedded else model.front_end(waveforms.to(store.device)))

    model.familiarity.fit(
        embeddings(store.features(loudest)),
        torch.from_numpy(is_labelled[clips]).to(store.device),
        of_sounds(np.stack([_in_hiss(windowed, window) for window in some])),
        of_sounds(backgrounds(windowed.rate, windowed.window)),
        model.network.head,
    )


def _in_hiss(windowed: WindowedCorpus, window: int) -> Samples:
    """Always the same hiss for one window, so that its embedding is found again. It fills the file's own band."""
    samples, random = windowed.samples(window), np.random.default_rng(zlib.crc32(windowed.window_key(window).encode()))
    spectrum = np.fft.rfft(random.normal(size=len(samples)))
    spectrum[len(spectrum) * windowed.sounds[windowed.owners[window]].file.rate // windowed.rate + 1 :] = 0
    hiss = np.fft.irfft(spectrum, len(samples)) if len(samples) > 1 else np.zeros(1)
    hiss *= samples.std() / (hiss.std() + 1e-9) * 10 ** (-random.uniform(*_HISS_DB) / 20)
    return filled((samples + hiss).astype(np.float32), windowed.window, windowed.padding)
