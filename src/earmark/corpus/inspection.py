"""`earmark inspect`."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from earmark.audio.decode import convert, open_audio
from earmark.corpus.cache import each_file, require_some
from earmark.corpus.reader import Data, read_corpus
from earmark.errors import AudioError
from earmark.files import file_digest


@dataclass(frozen=True)
class Inspection:
    """Counts are of usable clips. `seconds` has their shortest, median, longest and total length."""

    classes: dict[str, int]
    unlabelled: int
    seconds: dict[str, float]
    rates: dict[int, int]
    channels: dict[int, int]
    folds: dict[str, int]
    groups: int
    duplicates: list[list[str]]
    bad_files: list[str]


@dataclass(frozen=True)
class Facts:
    rate: int
    channels: int
    seconds: float
    digest: str


def inspect(data: Data) -> Inspection:
    """Decode every file of DATA, and report what is there, what is there twice, and what is broken."""
    corpus = read_corpus(data)
    files = each_file(corpus, facts_of, "Reading")
    clips, lengths, copies = [], [], defaultdict(list)
    for clip in corpus.clips:
        facts = files[clip.path]
        if clip.start >= facts.seconds:
            corpus.skipped.add(AudioError(f"{clip}: the recording ends at {facts.seconds:g} s"))
            continue
        clips.append(clip)
        lengths.append(min(clip.end or facts.seconds, facts.seconds) - clip.start)
        copies[facts.digest, clip.start, clip.end].append(str(clip))
    require_some(clips, corpus)
    corpus.skipped.report()
    summaries = {"shortest": min, "median": statistics.median, "longest": max, "total": sum}
    return Inspection(
        classes=dict(sorted(Counter(clip.label for clip in clips if clip.label).items())),
        unlabelled=sum(not clip.label for clip in clips),
        seconds={name: summary(lengths) for name, summary in summaries.items()},  # type: ignore[operator]
        rates=dict(sorted(Counter(files[clip.path].rate for clip in clips).items())),
        channels=dict(sorted(Counter(files[clip.path].channels for clip in clips).items())),
        folds=dict(sorted(Counter(clip.fold for clip in clips if clip.fold).items())),
        groups=len({clip.group for clip in clips} - {""}),
        duplicates=[names for names in copies.values() if len(names) > 1],
        bad_files=list(corpus.skipped),
    )


def facts_of(path: Path) -> Facts:
    with open_audio(path) as source:
        samples = sum(map(len, convert(path, source.blocks, source.rate, source.rate)))
    return Facts(source.rate, source.channels, samples / source.rate, file_digest(path))
