"""Lists of start, end and label with no header, such as Audacity's label tracks."""

import re
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from earmark.data.clips import Clip, tidy_label
from earmark.data.readers.cells import Labels, are_scores, band, span
from earmark.data.readers.clip_tables import recording_of
from earmark.data.readers.finder import Finder
from earmark.files import read_text
from earmark.tables import SEPARATORS, NoHeader, Row, is_number, split_lines

_FRACTION = re.compile(r"-?\d+[.,]\d+")
_SPACED = re.compile(r"^ *([\d.,]+) +([\d.,]+) +", re.M)
_BAND_LINE = "\\"


def read_track(track: Path, finder: Finder) -> Labels:
    text = read_text(track)
    for separator, spelt in [*((each, text) for each in SEPARATORS), ("\t", _SPACED.sub(r"\1\t\2\t", text))]:
        timed = (
            cells for _, cells in split_lines(spelt, separator) if len(cells) > 2 and all(map(is_number, cells[:2]))
        )
        # With a fraction in third place it is some other track, such as pitch.
        if (first := next(timed, None)) and not _FRACTION.fullmatch(first[2]):
            break
    else:
        raise NoHeader(f"{track} has no lines of start, end and label.")

    recording, clips, fourths = recording_of(track, finder), [], []
    for number, cells in dropwhile(lambda line: not any(map(is_number, line[1][:2])), split_lines(spelt, separator)):
        names = ("", "low", "high") if cells[0] == _BAND_LINE else ("start", "end", "label", "fourth")
        row = Row(f"{track}, line {number}", dict(zip(names, cells, strict=False)), separator)
        if cells[0] != _BAND_LINE:
            start, end = span(row, row.number("start"), row.number("end"))
            clips.append(Clip(recording, tidy_label(row["label"]), start=start, end=end))
            fourths.append(row["fourth"])
        elif clips:
            clips[-1] = replace(clips[-1], band=band(row, "low", "high"))
    return Labels(clips, are_scores(fourths))
