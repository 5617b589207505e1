"""Tables of clips: `path` and `label`, with `fold`, `group`, `start` and `end` where wanted."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from earmark.corpus.clips import Clip, tidy_label
from earmark.errors import EarmarkError
from earmark.tables import Row, read_table, write_table


def read_clips(table: Path) -> list[Clip]:
    clips = []
    for row in read_table(table, ["path", "label"]):
        if not row["path"]:
            raise EarmarkError(f"{row.where} has no path. Fill it in or delete the row.")
        fold = re.sub(r"^(\d+)[.,]0+$", r"\1", row["fold"])
        start, end = span(row, "start", "end")
        clips.append(Clip(locate(table.parent, row["path"]), tidy_label(row["label"]), fold, row["group"], start, end))
    return clips


def span(row: Row, start_column: str, end_column: str) -> tuple[float, float | None]:
    start = row.number(start_column) if row[start_column] else 0.0
    end = row.number(end_column) if row[end_column] else None
    if start < 0 or (end is not None and end <= start):
        raise EarmarkError(f"{row.where}: a clip must start at 0 s or later and end after it starts.")
    return start, end


def locate(folder: Path, written: str) -> Path:
    """The file that a cell means, though Windows wrote its slashes or macOS its accents."""
    slashed = written.replace("\\", "/")
    for spelling in (written, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)):
        if os.path.exists(folder / spelling):
            return folder / spelling
    return folder / slashed


def write_clips(table: Path, clips: Sequence[Clip], extra: Mapping[str, Sequence[object]] | None = None) -> None:
    """Write a table that `read_clips` reads back. `extra` adds columns."""
    folder = table.absolute().parent.resolve()
    columns: dict[str, Sequence[object]] = {
        "path": [Path(os.path.relpath(c.path.parent.resolve() / c.path.name, folder)).as_posix() for c in clips],
        "label": [clip.label for clip in clips],
    }
    if any(clip.is_span for clip in clips):
        columns["start"] = [clip.start if clip.is_span else "" for clip in clips]
        columns["end"] = [clip.end or "" for clip in clips]
    columns |= extra or {}
    write_table(table, list(columns), zip(*columns.values(), strict=True))
