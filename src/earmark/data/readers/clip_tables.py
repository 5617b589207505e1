"""Tables with a header: earmark's own, those of public data sets, Kaleidoscope's, and one table for one recording."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from earmark.data.clips import JOIN, Clip, tidy_label
from earmark.data.readers.cells import (
    LABEL_COLUMNS,
    Labels,
    are_detections,
    band,
    checked_and_empty,
    confidence,
    filled_column,
    span,
)
from earmark.data.readers.finder import Finder
from earmark.errors import EarmarkError
from earmark.progress import log
from earmark.tables import Row, find_table, format_rows

_PATHS = (
    *("path", "file", "filename", "file_name", "file name", "fname", "filepath", "file_path", "audio_path"),
    *("audio_file", "audio_filename", "audiofilename", "audio", "wav", "recording", "in file", "notated_path"),
)
_STARTS = (
    "start",
    "onset",
    "begin",
    "start_time",
    "starttime",
    "start time",
    "start (s)",
    "start_s",
    "onset_s",
    "t_min",
)
_ENDS = ("end", "offset", "stop", "end_time", "endtime", "end time", "end (s)", "end_s", "offset_s", "t_max")
_LISTS = ("labels", "event_labels", "tags")  # data sets join the classes in these by commas
_SOMEWHERE, _OFFERED = "somewhere", "offered"
_TIME_WORDS = re.compile(r"\b(start|onset|begin)", re.I)


def read_clip_table(table: Path, finder: Finder) -> Labels:
    def is_header(cells: list[str], _below: list[list[str]]) -> bool:
        names = {cell.casefold() for cell in cells}
        return not names.isdisjoint(LABEL_COLUMNS) and not names.isdisjoint(_PATHS + _STARTS)

    header, rows = find_table(table, is_header, "a header row with the columns path and label")
    names = [name.casefold() for name in header]
    path = next((name for name in _PATHS if name in names), "")
    if not path:
        recording = recording_of(table, finder)
        if not rows:
            return checked_and_empty(recording)
    cells = [_written_path(row, path) for row in rows] if path else []
    files = finder.named(table, cells)
    paths = [files[cell] for cell in cells] if path else [recording] * len(rows)
    return Labels(clips_of_rows(rows, paths), are_detections(rows), names_files=bool(path))


def clips_of_rows(rows: Sequence[Row], paths: Sequence[Path]) -> list[Clip]:
    names = rows[0].cells if rows else {}
    # A blank `label` column is waiting to be filled in, whatever else the table holds.
    label = "label" if "label" in names else filled_column(rows, LABEL_COLUMNS)
    start, end = filled_column(rows, _STARTS), filled_column(rows, _ENDS)
    if not start and "duration" in names and end == "offset":  # Kaleidoscope's offset is where a clip starts
        start, end = "offset", ""
    if not start and (unknown := filled_column(rows, filter(_TIME_WORDS.match, names))):
        log.warning("%s: %r is not read. If it is seconds into the file, name it start.", rows[0].where, unknown)
    return [_clip(row, file, label, start, end) for row, file in zip(rows, paths, strict=True)]


def recording_of(table: Path, finder: Finder) -> Path:
    if (found := finder.beside(table)) is None:
        stem = table.name.partition(".")[0]
        raise EarmarkError(
            f"{table}: its recording, {stem}.wav, is not beside it. Move it there, or add a path column."
        )
    return found


def _written_path(row: Row, column: str) -> str:
    if not row[column]:
        raise EarmarkError(f"{row.where} has no path. Fill it in or delete the row.")
    return f"{row['folder']}/{row[column]}" if column == "in file" and row["folder"] else row[column]


def _clip(row: Row, path: Path, label: str, start: str, end: str) -> Clip:
    first = row.number(start) if start and row[start] else 0.0
    last = row.number(end) if end and row[end] else None
    if start and row[start] and not end and row["duration"]:
        last = round(first + row.number("duration"), 6)
    text = row[label] if label else ""
    return Clip(
        path,
        tidy_label(re.sub(r",(?! )", JOIN, text) if label in _LISTS else text),
        re.sub(r"^(\d+)[.,]0+$", r"\1", row["fold"]),
        row["group"],
        *span(row, first, last),
        absent=tidy_label(row["absent"]),
        band=band(row, "low_hz", "high_hz"),
        somewhere=row["timing"].casefold() == _SOMEWHERE,
        offered=row["timing"].casefold() == _OFFERED,
        confidence=confidence(row),
    )


def relative_to_table(path: Path, table: Path) -> str:
    real = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(real, table.absolute().parent.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return real.as_posix()


def cells_of(clip: Clip, table: Path) -> dict[str, object]:
    """A row that reads back as this clip from the place `table`."""
    low, high = clip.band or ("", "")
    return {
        **{"path": relative_to_table(clip.path, table), "label": clip.label},
        **{
            "start": clip.start if clip.is_span else "",
            "end": clip.end or "",
            "timing": _SOMEWHERE * clip.somewhere or _OFFERED * clip.offered,
        },
        **{"absent": clip.absent, "low_hz": low, "high_hz": high, "fold": clip.fold, "group": clip.group},
    }


def format_cells(rows: Sequence[Mapping[str, object]], header: Sequence[str] = ()) -> str:
    """With the columns of `header`, `path` and `label`, and any other that holds something."""
    used = [
        name
        for name in dict.fromkeys(key for row in rows for key in row)
        if any(row.get(name, "") != "" for row in rows)
    ]
    spelt = {name.casefold(): name for name in header}
    names = list(dict.fromkeys([*spelt, "path", "label", *used]))
    return format_rows(
        [[spelt.get(name, name) for name in names], *([row.get(name, "") for name in names] for row in rows)]
    )


def format_clips(table: Path, clips: Sequence[Clip]) -> str:
    return format_cells([cells_of(clip, table) for clip in clips])
