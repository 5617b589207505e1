"""Praat TextGrids, long or short: both are the same quoted texts and free-standing numbers, in the same order."""

import re
from collections.abc import Iterator
from pathlib import Path

from earmark.data.clips import Clip, tidy_label
from earmark.data.readers.cells import Labels, checked_and_empty, span
from earmark.data.readers.clip_tables import recording_of
from earmark.data.readers.finder import Finder
from earmark.errors import EarmarkError
from earmark.files import read_text
from earmark.tables import Row

_VALUE = re.compile(r'"((?:[^"]|"")*+)"|(?<!\S)(-?[\d.]++(?:[eE][+-]?\d++)?)(?!\S)')


def read_textgrid(grid: Path, finder: Finder) -> Labels:
    recording, row = recording_of(grid, finder), Row(str(grid), {}, "")
    values = (text.replace('""', '"') or number for text, number in _VALUE.findall(read_text(grid)))
    try:
        marks = [(tidy_label(text), *span(row, start, end)) for start, end, text in _entries(values) if text.strip()]
    except (ValueError, RuntimeError):  # a generator turns running out of values into a RuntimeError
        raise EarmarkError(f"{grid} is not a whole TextGrid. In Praat, use Save as text file.") from None
    clips = [Clip(recording, label, start=start, end=end) for label, start, end in marks]
    return Labels(clips) if clips else checked_and_empty(recording)


def _entries(values: Iterator[str]) -> Iterator[tuple[float, float, str]]:
    *_, tiers = (next(values) for _ in range(5))
    for _ in range(int(tiers)):
        kind, *_, count = (next(values) for _ in range(5))
        for _ in range(int(count)):
            start = float(next(values))
            yield start, float(next(values)) if kind == "IntervalTier" else start, next(values)
