"""Embeddings, from a model or from encoders alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor, nn

from earmark.audio.decode import Samples
from earmark.encoders import Embedder
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.inference.per_file import Answer, FileJob, each_outcome
from earmark.inference.runner import opened
from earmark.inference.scoring import ClipScorer, Scorer, Sounds
from earmark.inference.sources import Audio, inputs_of
from earmark.jobs import Workers
from earmark.learners.recipe_files import resolve
from earmark.model.architecture import FrontEnd
from earmark.model.base import Hearing, Model, Record
from earmark.model.classifier import Classifier
from earmark.networks import Net

_RATE = 48_000  # fixed, so that embeddings of different calls can be compared


def embed(
    model: Model | PathLike | Audio | None,
    audio: Audio | None = None,
    *,
    rate: int | None = None,
    encoder: Any = None,
    seconds: float = 5.0,
    device: str = "auto",
    precision: str = "auto",
    jobs: int = 1,
    ray: str | None = None,
) -> Samples:
    """The embedding of each file or array, (sounds, values). A bad file is an error, so rows stay in step.

    `embed(model, audio)` gives a classifier's. `embed(audio)` gives that of `encoder`, or of the default recipe's
    encoders, over windows of `seconds`.
    """
    trained: Any = None if audio is None else model
    sounds: Any = model if audio is None else audio
    inputs, rows = inputs_of(sounds, rate), []
    chosen = _untrained(encoder, seconds) if trained is None else opened(trained)
    if not isinstance(chosen, Classifier):
        raise EarmarkError("A detector has no embedding of a whole clip. Leave the model out.")
    for outcome in each_outcome(_Embedding(chosen, precision), inputs, Workers(device, jobs, ray), keep=False):
        if outcome.problem:
            raise outcome.problem
        rows += outcome.arrays
    return np.stack(rows)


class _Embedding(FileJob):
    doing = "Embedding"

    def answers(self, scorer: Scorer, sounds: Sounds) -> Iterator[Answer]:
        assert isinstance(scorer, ClipScorer)
        for verdict in scorer.clips(sounds):
            yield ([], verdict) if isinstance(verdict, AudioError) else ([verdict.embedding], None)


class _Unjudged(Classifier):
    def judged(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        return embeddings[:, :0], embeddings.isfinite().all(1)


def _untrained(encoder: Any, seconds: float) -> Classifier:
    recipe = resolve(None, {"clip_seconds": seconds} | ({} if encoder is None else {"encoder": encoder}))
    embedder = Embedder.pretrained(recipe.encoder, _RATE)
    hearing = Hearing(embedder.rate, round(seconds * embedder.rate), "centred")
    front_end, network = FrontEnd(nn.Sequential(embedder), 0, {"kind": "frozen"}), Net(nn.Identity(), nn.Identity())
    return _Unjudged(front_end, network, [], hearing, Record(recipe.spec(), 0, [], []))
