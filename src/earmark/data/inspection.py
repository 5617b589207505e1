"""`earmark inspect`."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

from earmark.data.reader import Data, read_corpus
from earmark.data.sounds import sounds_of


@dataclass(frozen=True)
class Inspection:
    """Counts are of usable clips and marks. `seconds` has their shortest, median and longest, and all files' total."""

    classes: dict[str, int]
    unlabelled: int
    seconds: dict[str, float]
    rates: dict[int, int]
    channels: dict[int, int]
    folds: dict[str, int]
    groups: int
    duplicates: list[list[str]]
    bad_files: list[str]


def inspect(data: Data) -> Inspection:
    """Decode every file of DATA, and report what is there, what is there twice, and what is broken."""
    corpus = read_corpus(data)
    sounds = sounds_of(corpus, None)
    clips, lengths = [sound.clip for sound in sounds], [sound.seconds for sound in sounds]
    files, copies = {sound.clip.path: sound.file for sound in sounds}, defaultdict(list)
    for sound in sounds:
        copies[sound.key, sound.clip.channel, sound.clip.band].append(str(sound.clip))
    corpus.skipped.report()
    marked = {clip.path for clip in clips if clip.label}
    total = sum(file.seconds for file in files.values())
    return Inspection(
        classes=dict(sorted(Counter(name for clip in clips for name in clip.labels).items())),
        unlabelled=sum(not clip.label and (clip.is_span or clip.path not in marked) for clip in clips),
        seconds={
            "shortest": min(lengths),
            "median": statistics.median(lengths),
            "longest": max(lengths),
            "total": total,
        },
        rates=dict(sorted(Counter(files[clip.path].rate for clip in clips).items())),
        channels=dict(sorted(Counter(files[clip.path].channels for clip in clips).items())),
        folds=dict(sorted(Counter(clip.fold for clip in clips if clip.fold).items())),
        groups=len({clip.group for clip in clips} - {""}),
        duplicates=[names for names in copies.values() if len(names) > 1],
        bad_files=list(corpus.skipped),
    )
