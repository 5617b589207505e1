"""Scoring which classes a model finds in each clip."""

from dataclasses import dataclass, field

import numpy as np

from earmark.data.clips import BACKGROUND, Clip, Corpus, classes_of, is_background, tidy_label
from earmark.data.sounds import sounds_of
from earmark.evaluation.clips import ByClass
from earmark.evaluation.leaks import name_strangers, seen_in_training
from earmark.inference.scoring import Scorer
from earmark.inference.searching import Searcher
from earmark.inference.sources import Stream
from earmark.progress import track
from earmark.tasks.clip_scores import label_set_scores


@dataclass(frozen=True)
class LabelSetEvaluation(ByClass):
    """`accuracy` is the share of clips with every label right. Background is no class here, but the lack of any."""

    accuracy: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    per_class: dict[str, dict[str, float]]
    clips: int
    trained_on: int
    heard_unlabelled: int
    bad_files: list[str]
    said: dict[Clip, tuple[str, float]] = field(repr=False)


def evaluate_label_sets(searcher: Searcher, scorer: Scorer, corpus: Corpus) -> LabelSetEvaluation:
    model = searcher.model
    sounds, said = sounds_of(corpus, model.rate), {}
    searches = track(searcher.each(scorer, map(Stream.of, sounds)), "Scoring", len(sounds))
    for sound, search in zip(sounds, searches, strict=True):
        events = list(search.events)
        label = tidy_label(*(event.label for event in events)) or BACKGROUND
        said[sound.clip] = label, round(max((event.confidence for event in events), default=0.0), 4)
    name_strangers(model, classes_of(said))
    names = [name for name in dict.fromkeys([*model.classes, *classes_of(said)]) if not is_background(name)]
    truth = np.array([np.isin(names, clip.labels) for clip in said])
    found = np.array([np.isin(names, label.split(";")) for label, _ in said.values()])
    mean, per_class = label_set_scores(truth, found, names)
    seen, heard = seen_in_training(model, sounds)
    return LabelSetEvaluation(
        accuracy=float((truth == found).all(1).mean()),
        macro_precision=mean["precision"],
        macro_recall=mean["recall"],
        macro_f1=mean["f1"],
        per_class=per_class,
        clips=len(sounds),
        trained_on=seen,
        heard_unlabelled=heard,
        bad_files=list(corpus.skipped),
        said=said,
    )
