"""The one reader of DATA."""

import functools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from earmark.data import readers
from earmark.data.clips import WITHDRAWN, Clip, Corpus, classes_of, merged, names_a_part
from earmark.data.folders import find_audio, is_audio, no_audio, walk
from earmark.data.readers.class_folders import clips_in_folders
from earmark.data.readers.finder import Finder
from earmark.data.readers.objects import clips_of_object, is_path
from earmark.data.readers.published import LAYOUTS
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.limits import MAX_CLASSES
from earmark.progress import Skipped, count, log
from earmark.tables import NoHeader

Data = PathLike | Corpus | Sequence[PathLike] | Any
"""A path or several; or a DataFrame, a Hugging Face data set, or a list of (samples, rate, label)."""
_SAVED = "earmark-labels.csv"


@dataclass
class _Reading:
    """One DATA. The rows of its `audio` wait until every table is read, since those show what its folders are."""

    path: Path
    stated: list[Clip]
    audio: list[Path] = field(default_factory=list)
    saved: list[Clip] = field(default_factory=list)
    layout: str = "table"


def read_corpus(data: Data, unlabelled: PathLike | None = None, *, places: bool = False, saved: bool = True) -> Corpus:
    """Read folders, tables, published data sets or recordings, with the labels `earmark label` saved for them.

    With `places`, the folders in DATA are sites or dates, and not classes.
    """
    if isinstance(data, Corpus):
        corpus = data
    elif is_path(data):
        corpus = _read_paths([Path(data)], places, saved)
    elif isinstance(data, list | tuple) and data and all(map(is_path, data)):
        corpus = _read_paths(list(map(Path, data)), places, saved)
    else:
        corpus = Corpus(Path(f"the {type(data).__name__}"), clips_of_object(data))
    clips = corpus.clips if unlabelled is None else [*corpus.clips, *_further(Path(unlabelled), corpus)]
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
    return data / _SAVED if data.is_dir() else data.with_name(f"{data.stem}.{_SAVED}")


def _read_paths(paths: list[Path], places: bool = False, with_saved: bool = True) -> Corpus:
    skipped = Skipped()
    readings = [_read(path, paths, skipped) for path in dict.fromkeys(paths)]
    stated = [clip for reading in readings for clip in reading.stated]
    saved = [clip for reading in readings for clip in reading.saved if clip.says_something]
    clips = [
        clip
        for reading in readings
        for clip in clips_in_folders(reading.path, reading.audio, stated + saved, as_places=places)
    ]
    return Corpus(paths[0], overridden(clips + stated, saved if with_saved else []), readings[0].layout, skipped)


def _read(data: Path, named: list[Path], skipped: Skipped) -> _Reading:
    if not data.exists():
        raise EarmarkError(f"{data}: no such file or folder.")
    layout = next((layout for layout in LAYOUTS if (data / layout.table).is_file()), None)
    if layout:
        reading = _Reading(data, layout.read(data).clips, layout=layout.name)
    elif data.is_dir():
        return _read_folder(data, named, skipped)
    elif is_audio(data):
        reading = _Reading(data, [Clip(data), *_beside_recording(data, skipped)])
    else:
        reading = _Reading(data, readers.read_labels(data).clips)
    if labels_file(data).is_file():
        reading.saved = readers.read_labels(labels_file(data)).clips
    return reading


def _beside_recording(recording: Path, skipped: Skipped) -> list[Clip]:
    files = [path for path in sorted(recording.parent.iterdir()) if path.name.startswith(f"{recording.stem}.")]
    marks, _ = _label_files([path for path in files if not path.name.endswith(_SAVED)], Finder(Path(), files), skipped)
    return [clip for clip in marks if clip.path == recording]


def _read_folder(folder: Path, named: list[Path], skipped: Skipped) -> _Reading:
    files = walk(folder)
    finder, audio = Finder(folder, files), list(filter(is_audio, files))
    saved = [clip for path in files if path.name.endswith(_SAVED) for clip in readers.read_labels(path, finder).clips]
    elsewhere = {os.path.abspath(path) for path in named}
    others = [path for path in files if not path.name.endswith(_SAVED) and os.path.abspath(path) not in elsewhere]
    marks, tables = _label_files(others, finder, skipped)

    # A table that names files is the folder's own if it is called metadata, or if nothing else gives classes.
    tops = {path.relative_to(folder).parts[0] for path in audio if path.parent != folder}
    is_sole = len(tables) == 1 and not marks and (len(tops) < 2 or all(map(names_a_part, tops)))
    used = [table for table in tables if is_sole or table.stem.casefold() == "metadata"]
    for table in tables.keys() - used:
        log.warning("%s holds labels, and is not used. To use them, name it as DATA.", table)
    rows = [clip for table in used for clip in tables[table]]
    if rows:
        listed = {clip.place[0] for clip in rows}
        rows += [Clip(path) for path in audio if os.path.abspath(path) not in listed]
    return _Reading(folder, rows + marks, [] if rows else audio, saved, "folder")


def _label_files(files: list[Path], finder: Finder, skipped: Skipped) -> tuple[list[Clip], dict[Path, list[Clip]]]:
    """The marks in files that belong to recordings, and the rows of each table that names files."""
    marks, tables, by_machine = [], {}, []
    for path in (path for path in files if path.suffix.lower() in readers.SUFFIXES):
        try:
            found = readers.read_labels(path, finder)
        except NoHeader:
            if path.suffix.lower() != ".txt" and not path.name.lower().endswith(("scores.csv", "counts.csv")):
                log.info("%s is not used: it has no columns of paths or times, and labels.", path)
            continue
        except EarmarkError as problem:
            skipped.add(problem)
            continue
        if found.by_machine:
            by_machine.append(path)
        elif not any(clip.says_something for clip in found.clips):
            log.info("%s holds no labels.", path)
        elif found.names_files:
            tables[path] = found.clips
        else:
            marks += [clip for clip in found.clips if clip.says_something]
    if by_machine:
        what = count(len(by_machine), "file")
        log.warning(
            "Passed over %s of detections, such as %s. To learn from one, name it as DATA.", what, by_machine[0]
        )
    return marks, tables


def overridden(clips: list[Clip], saved: list[Clip]) -> list[Clip]:
    """Saved labels take the place of others for the same sound, and keep its fold and group."""
    if not saved:
        return clips
    folders = functools.cache(Path.resolve)

    def real(clip: Clip) -> Path:
        return folders(clip.path.parent) / clip.path.name

    places, by_file = {(real(c), c.start, c.end) for c in saved if c.label}, {real(clip): clip for clip in clips}
    # A whole file keeps a blank row, which `merged` fills again.
    kept = [clip for clip in clips if not (clip.is_span and (real(clip), clip.start, clip.end) in places)]
    kept = [replace(clip, label="") if (real(clip), clip.start, clip.end) in places else clip for clip in kept]
    for clip in (clip for clip in saved if clip.label != WITHDRAWN):
        own = by_file.get(real(clip), clip)
        kept.append(replace(clip, path=own.path, fold=clip.fold or own.fold, group=clip.group or own.group))
    return kept


def _further(folder: Path, corpus: Corpus) -> list[Clip]:
    """The clips of `--unlabelled`. Where DATA labels only what the folder leaves open, its own labels count too."""
    known = {clip.path.resolve(): clip for clip in corpus.clips}
    whole = {clip.path.resolve() for clip in corpus.clips if not clip.is_span}
    files = find_audio([folder])
    if any(path.resolve() in known for path in files):
        own = _read_paths([folder]).clips
        if not any(clip.label and not clip.is_span and clip.path.resolve() in known for clip in own):
            return [clip for clip in own if clip.label or clip.path.resolve() not in whole]
    if folder.is_dir() and (labels_file(folder).exists() or len({path.parent for path in files}) > 1):
        log.info("Any labels or class folders in %s are not used. To use them, name it as DATA.", folder)
    return [Clip(path) for path in files if path.resolve() not in whole]
