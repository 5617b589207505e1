"""Scoring a model's detections against marks."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from earmark.audio.decode import Samples
from earmark.data.annotations import recordings_of
from earmark.data.clips import Clip, Corpus
from earmark.data.sounds import sounds_of
from earmark.evaluation.clips import ByClass
from earmark.evaluation.leaks import name_strangers, seen_in_training
from earmark.inference.scoring import Scorer
from earmark.inference.searching import Searcher
from earmark.inference.sources import Stream
from earmark.progress import count, log, track
from earmark.tasks.event_scores import Searched, detection_scores, raise_peaks
from earmark.tasks.events import Span


@dataclass(frozen=True)
class DetectionEvaluation(ByClass):
    """`detection` has the means over the marked classes of `per_class`, and the sums of its marks and false alarms."""

    detection: dict[str, float]
    per_class: dict[str, dict[str, float]]
    recordings: int
    seconds: float
    trained_on: int
    heard_unlabelled: int
    bad_files: list[str]
    said: dict[Clip, list[Span]] = field(repr=False)


def evaluate_detection(searcher: Searcher, scorer: Scorer, corpus: Corpus) -> DetectionEvaluation:
    """Every recording with marks is taken to be fully marked."""
    model, recordings = searcher.model, recordings_of(corpus.clips)
    timed = {r.clip: r for r in recordings if r.marks or not any(each.present for each in r.annotations)}
    if len(timed) < len(recordings):
        log.warning("Left out %s whose labels have no times.", count(len(recordings) - len(timed), "recording"))
    sounds, searched = sounds_of(corpus.having(timed), model.rate), {}
    searches = track(searcher.each(scorer, map(Stream.of, sounds)), "Scoring", len(sounds))
    for sound, search in zip(sounds, searches, strict=True):
        peaks: Samples = np.zeros((math.ceil(sound.seconds), len(model.classes)), np.float32)
        search.on_scores = partial(raise_peaks, peaks)
        marks = (mark for mark in timed[sound.clip].marks if mark.start < sound.seconds)
        true = [Span(mark.start, min(mark.end, sound.seconds), name) for mark in marks for name in mark.present]
        said = [span._replace(end=min(span.end, sound.seconds)) for span in search.events]
        searched[sound.clip] = Searched(sound.seconds, true, said, peaks)
    name_strangers(model, (span.label for each in searched.values() for span in each.true))
    return DetectionEvaluation(
        *detection_scores(list(searched.values()), model.classes),
        len(sounds),
        sum(sound.seconds for sound in sounds),
        *seen_in_training(model, sounds),
        list(corpus.skipped),
        {clip: list(each.said) for clip, each in searched.items()},
    )
