"""`earmark distil`."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from earmark.data.clips import Corpus, classes_of, is_background
from earmark.data.reader import Data, read_corpus
from earmark.data.sounds import sounds_of
from earmark.errors import EarmarkError, unknown
from earmark.files import PathLike
from earmark.hardware import pick_device
from earmark.inference.runner import opened
from earmark.inference.scoring import ClipScorer, FrameScorer
from earmark.inference.sources import Stream
from earmark.learners.base import Training
from earmark.learners.fitting import finished, seeded
from earmark.learners.frames.preparation import prepare_timeline
from earmark.learners.gradient.clips import fit_classifier
from earmark.learners.gradient.frames import WINDOW_FRAMES, fit_detector
from earmark.learners.preparation import prepare, record_of
from earmark.learners.recipe_files import resolve
from earmark.learners.train import saved_as
from earmark.learners.variations import write_variations
from earmark.model.base import Model
from earmark.model.classifier import Classifier
from earmark.model.detector import Detector
from earmark.networks.base import stretched
from earmark.progress import track

_RECIPE = Path(__file__).with_name("distil.toml")


def distil(
    model: Model | PathLike,
    data: Data,
    out: PathLike,
    *,
    unlabelled: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Model:
    """Train a small network on DATA's labels, and on `model`'s answers for all that they leave open."""
    corpus, teacher = read_corpus(data, unlabelled), opened(model)
    for label in set(classes_of(corpus.clips)) - set(teacher.classes):
        if not (isinstance(teacher, Detector) and is_background(label)):
            raise unknown("class", label, teacher.classes)
    if not isinstance(model, Model) and Path(out).resolve() == Path(model).resolve():
        raise EarmarkError(f"{out} is the teacher, and an input is never replaced. Choose another name.")
    like_teacher: dict[str, Any] = {"task": teacher.task, "max_rate": teacher.rate}
    if isinstance(teacher, Detector):
        like_teacher |= {"rate": teacher.rate, "features.hop": teacher.hearing.step // 2}
    else:
        like_teacher |= {"clip_seconds": teacher.window / teacher.rate, "bands": 64 if teacher.rate > 16_000 else 40}
    recipe = resolve(_RECIPE, like_teacher | dict(settings or {}))
    if recipe.encoder:
        raise EarmarkError("A distilled model has no encoder. Leave that setting out.")
    training = Training(recipe, seed, pick_device(device))

    def make(checkpoint: Path) -> Model:
        with seeded(seed, training.device), tempfile.TemporaryDirectory() as scratch:
            resumable = replace(training, checkpoint=checkpoint)
            if isinstance(teacher, Classifier):
                student: Model = _small_classifier(teacher, corpus, resumable, Path(scratch))
            elif isinstance(teacher, Detector):
                student = _small_detector(teacher, corpus, resumable)
        student.record.labelled = sorted({*student.record.labelled, *teacher.record.labelled})
        student.record.unlabelled = sorted({*student.record.unlabelled, *teacher.record.unlabelled})
        student.record.assessment = None  # the teacher saw the labels that the student held out
        return finished(student)

    student = saved_as(Path(out), make, overwrite=overwrite)
    corpus.skipped.report()
    return student


def _small_classifier(teacher: Classifier, corpus: Corpus, training: Training, folder: Path) -> Classifier:
    """A few hundred clips show too little of the teacher, so it also labels variations of them, kept in `folder`."""
    real, classes = prepare(corpus, training.recipe)[0], teacher.classes
    variations = write_variations(real, folder, training.seed)
    varied = sounds_of(corpus.having(variations), real.rate) if variations else []
    windowed = replace(real, sounds=real.sounds + varied, cut=real.cut + [any(real.cut)] * len(varied))
    heard = sounds_of(corpus.having(sound.clip for sound in windowed.sounds), teacher.rate)
    scorer = ClipScorer(teacher, str(training.device), "auto")
    verdicts = dict(zip((sound.clip for sound in heard), scorer.judge(heard), strict=True))
    targets = torch.zeros(len(windowed.sounds), len(classes))
    for target, sound, cut in zip(targets, windowed.sounds, windowed.cut, strict=True):
        if sound.clip.label:
            target[[classes.index(name) for name in sound.clip.labels]] = 1 / len(sound.clip.labels)
        elif verdict := verdicts.get(sound.clip):
            # Windows of background teach the student to be unsure, not to repeat the teacher's forced guess.
            target += 1 / len(classes) if cut and not verdict.familiar else torch.from_numpy(verdict.probabilities)
    student = fit_classifier(windowed, classes, targets, training)
    student.record.unlabelled = record_of(real, training).unlabelled
    return student


def _small_detector(teacher: Detector, corpus: Corpus, training: Training) -> Detector:
    features, timeline = prepare_timeline(corpus, training.recipe, WINDOW_FRAMES, teacher.classes)
    if timeline.grid.rate != teacher.rate:
        raise EarmarkError("A distilled detector has its teacher's rate. Leave that setting out.")
    scorer = FrameScorer(teacher, str(training.device), "auto")
    pieces = track(scorer.scores(Stream.of(piece.sound) for piece in timeline.pieces), "Scoring", len(timeline.pieces))
    scores = [
        stretched(torch.from_numpy(np.concatenate(list(chunks)))[None], frames)[0]
        for chunks, frames in zip(pieces, np.diff(timeline.offsets).tolist(), strict=True)
    ]
    return fit_detector(features, timeline, training, torch.cat(scores))
