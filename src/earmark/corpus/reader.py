"""The one reader of DATA."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from earmark.corpus.clip_tables import read_clips
from earmark.corpus.clips import Clip, Corpus, classes_of, merged, tidy_label
from earmark.corpus.folders import find_audio, is_audio, no_audio, walk
from earmark.corpus.published import LAYOUTS
from earmark.corpus.selections import holds_selections, read_selections, recordings_by_stem
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.limits import MAX_CLASSES
from earmark.progress import log

Data = PathLike | Corpus
_LABELLED, _UNLABELLED = {"labelled", "labeled"}, {"unlabelled", "unlabeled"}


def read_corpus(data: Data, unlabelled: PathLike | None = None) -> Corpus:
    """Read a folder, a table, a published data set or one recording, with the labels `earmark label` saved for it."""
    corpus = data if isinstance(data, Corpus) else _with_saved_labels(_read(Path(data)))
    clips = corpus.clips
    if unlabelled is not None:
        known = {clip.path.resolve() for clip in clips if not clip.is_span}
        clips = [*clips, *(Clip(path) for path in find_audio([unlabelled]) if path.resolve() not in known)]
    if not clips:
        raise no_audio(corpus.source)
    if len(classes := classes_of(clips)) > MAX_CLASSES:
        raise EarmarkError(f"{corpus.source} has {len(classes)} classes; the limit is {MAX_CLASSES}. Check the labels.")
    spellings = Counter(label.casefold() for label in classes)
    if alike := [label for label in classes if spellings[label.casefold()] > 1]:
        log.warning("These labels differ only in case, and count as different classes: %s.", ", ".join(alike))
    return corpus.having(merged(clips))


def labels_file(data: Path) -> Path:
    """Where `earmark label` keeps its labels for DATA, whose own files it never changes."""
    return data / "earmark-labels.csv" if data.is_dir() else data.with_name(f"{data.stem}.earmark-labels.csv")


def _read(data: Path) -> Corpus:
    if not data.exists():
        raise EarmarkError(f"{data}: no such file or folder.")
    for layout in LAYOUTS:
        if (data / layout.table).is_file():
            return layout.read(data)
    if data.is_dir():
        return _read_folder(data)
    if is_audio(data):
        return Corpus(data, [Clip(data)])
    if holds_selections(data):
        return Corpus(data, read_selections(data, recordings_by_stem(sorted(data.parent.iterdir()))))
    return Corpus(data, read_clips(data))


def _read_folder(folder: Path) -> Corpus:
    files, corpus = walk(folder), Corpus(folder, [], "folder")
    recordings, spans = recordings_by_stem(files), []
    for path in filter(holds_selections, files):
        try:
            spans += [clip for clip in read_selections(path, recordings) if clip.label]
        except EarmarkError as problem:
            corpus.skipped.add(problem)
    marked = {clip.path for clip in spans}
    for path in filter(is_audio, files):
        top, *rest = path.relative_to(folder).parts
        if top.casefold() in _LABELLED and len(rest) > 1:
            top, *rest = rest
        label = tidy_label(top) if rest and top.casefold() not in _UNLABELLED else ""
        corpus.clips.append(Clip(path, group=str(path)) if path in marked else Clip(path, label))
    return corpus.having(corpus.clips + spans)


def _with_saved_labels(corpus: Corpus) -> Corpus:
    file = labels_file(corpus.source)
    if not file.is_file():
        return corpus

    def real(clip: Clip) -> tuple[Path, float, float | None]:
        return clip.path.parent.resolve() / clip.path.name, clip.start, clip.end

    saved = {real(clip): clip for clip in read_clips(file) if clip.label}
    by_file = {real(clip)[0]: clip for clip in corpus.clips}
    clips = [replace(clip, label=saved.pop(real(clip), clip).label) for clip in corpus.clips]
    for place, clip in saved.items():
        clips.append(replace(by_file.get(place[0], clip), label=clip.label, start=clip.start, end=clip.end))
    return corpus.having(clips)
