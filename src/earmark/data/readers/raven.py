"""Raven selection tables."""

import functools
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from earmark.audio.decode import open_audio, true_seconds
from earmark.data.clips import Clip, tidy_label
from earmark.data.folders import is_audio
from earmark.data.readers.cells import LABEL_COLUMNS, Labels, are_detections, band, checked_and_empty, confidence, span
from earmark.data.readers.clip_tables import recording_of
from earmark.data.readers.finder import Finder
from earmark.errors import AudioError, EarmarkError
from earmark.tables import Row, read_table

BEGIN, END, OFFSET = "Begin Time (s)", "End Time (s)", "File Offset (s)"
LOW, HIGH = "Low Freq (Hz)", "High Freq (Hz)"
_LABELS = ("annotation", *LABEL_COLUMNS)


def read_raven(table: Path, finder: Finder) -> Labels:
    rows = read_table(table, [BEGIN, END], by_line=True)
    if not rows:
        return checked_and_empty(recording_of(table, finder))
    columns = [name for name in _LABELS if name in rows[0].cells]
    if not columns:
        raise EarmarkError(f"{table} has no label column. Name it Annotation, Label or Species.")
    # The fullest column holds the classes: the others are notes, or another spelling of the same.
    column = max(columns, key=lambda name: sum(bool(row[name]) for row in rows))
    cells = [row["begin path"] or row["begin file"] for row in rows]
    files = finder.named(table, filter(None, cells))
    paths = [files[cell] if cell else recording_of(table, finder) for cell in cells]
    several_channels = functools.cache(_has_several_channels)

    clips = []
    for row, path, start in zip(rows, paths, _starts(table, rows, paths), strict=True):
        label = row[column] or next(filter(None, (row[name] for name in columns)), "")
        begin, end = span(row, start, round(start + row.number(END) - row.number(BEGIN), 6))
        channel = row.cells.get("channel", "")
        number = int(channel) if channel.isdecimal() and several_channels(path) else 0
        box, score = band(row, LOW, HIGH), confidence(row)
        clips.append(Clip(path, tidy_label(label), start=begin, end=end, channel=number, band=box, confidence=score))
    return Labels(clips, are_detections(rows))


def _has_several_channels(path: Path) -> bool:
    try:
        with open_audio(path) as source:
            return source.channels > 1
    except AudioError:  # it is named when it is decoded
        return False


def _starts(table: Path, rows: Sequence[Row], paths: Sequence[Path]) -> list[float]:
    """Each row's start within its own file. Over several files, Raven's times run on from one to the next."""
    if all(row[OFFSET] for row in rows):
        return [row.number(OFFSET) for row in rows]
    begins = [row.number(BEGIN) for row in rows]
    if not any(row["begin path"] or row["begin file"] for row in rows) or not all(path.is_file() for path in paths):
        return begins
    seconds = functools.cache(true_seconds)
    if all(begin < seconds(path) for begin, path in zip(begins, paths, strict=True)):
        return begins

    # Files with no selection took up time too, and the table does not list them.
    named = list(dict.fromkeys(path for _, path in sorted(zip(begins, paths, strict=True))))
    every = [file for folder in dict.fromkeys(path.parent for path in named) for file in sorted(folder.iterdir())]
    readings = set()
    for order in (named, list(filter(is_audio, every))):
        offsets = dict(zip(order, accumulate(map(seconds, order), initial=0.0), strict=False))
        starts = tuple(round(begin - offsets[path], 6) for begin, path in zip(begins, paths, strict=True))
        if all(0 <= start < seconds(path) for start, path in zip(starts, paths, strict=True)):
            readings.add(starts)
    if len(readings) != 1:
        raise EarmarkError(
            f"{table}: its times run on across files, and which files those were is not clear. "
            f"In Raven, add the measurement {OFFSET} and save it again."
        )
    return list(readings.pop())
