"""Cross-validation folds in which nothing of a test fold is on the training side."""

from dataclasses import dataclass

import numpy as np

from earmark.data.clips import Clip, Corpus, classes_of
from earmark.data.files import audio_files
from earmark.data.splits import assign_folds, linked_groups
from earmark.errors import EarmarkError, unknown
from earmark.progress import count, log
from earmark.studies.design import Design
from earmark.tasks import task_of
from earmark.tasks.choice import trainable_classes


@dataclass(frozen=True)
class Fold:
    name: str
    train: list[Clip]
    test: list[Clip]


def make_folds(corpus: Corpus, design: Design) -> tuple[list[Fold], dict[Clip, object]]:
    """The folds to hold out, and what each clip's content is. Official folds are used where the data has them."""
    files = audio_files(corpus)
    clips, classes = corpus.clips, classes_of(corpus.clips)
    trainable_classes(clips, corpus.source, task_of(clips))
    content: dict[Clip, object] = {
        clip: (files[clip.path].digest, clip.start, clip.end, *filter(None, [clip.channel, clip.band, clip.absent]))
        for clip in clips
    }
    groups = linked_groups([clip.group for clip in clips], [files[clip.path].digest for clip in clips])
    if any(clip.fold for clip in clips):
        if stray := next((clip for clip in clips if clip.label and not clip.fold), None):
            raise EarmarkError(f"{stray} has a label and no fold. Give every labelled clip a fold, or none.")
        assigned = [clip.fold for clip in clips]
    else:
        labels = np.array([classes.index(clip.labels[0]) if clip.label else -1 for clip in clips])
        assigned = [str(n + 1) if n >= 0 else "" for n in assign_folds(labels, groups, design.fold_count, seed=0)]
    names = sorted({fold for fold, clip in zip(assigned, clips, strict=True) if clip.label}, key=lambda n: (len(n), n))
    if len(names) < 2:
        raise EarmarkError(f"{corpus.source} has only one fold or group, so nothing can be held out.")

    folds = []
    for name in dict.fromkeys(map(str, design.folds or names)):
        if name not in names:
            raise unknown("fold", name, names)
        held = [row for row, fold in enumerate(assigned) if fold == name]
        heard, related = {content[clips[row]] for row in held}, set(groups[held].tolist())
        train = [
            clip
            for clip, fold, group in zip(clips, assigned, groups.tolist(), strict=True)
            if fold != name and content[clip] not in heard and (fold or group not in related)
        ]
        if dropped := len(clips) - len(held) - len(train):
            log.info("Fold %s: %s that copy or share a group with it are not trained on.", name, count(dropped, "clip"))
        folds.append(Fold(name, train, [clips[row] for row in held if clips[row].label]))
    return folds, content
