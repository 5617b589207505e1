"""Labels marked inside recordings: Raven selection tables and Audacity label tracks."""

import re
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path, PureWindowsPath

from earmark.corpus.clip_tables import locate, span
from earmark.corpus.clips import Clip, tidy_label
from earmark.corpus.folders import is_audio
from earmark.errors import EarmarkError
from earmark.files import read_text
from earmark.tables import Row, cells_of, is_number, read_table

BEGIN, END = "Begin Time (s)", "End Time (s)"
_LABEL_COLUMNS = ("annotation", "label", "species", "class", "common name", "call type", "type")
_POINT_SECONDS = 0.5  # a label with no length stands for this much sound on each side
_SNIFF_BYTES = 4096


def holds_selections(path: Path) -> bool:
    """Whether a file is a selection table or label track, and not notes."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with path.open("rb") as file:
        top = file.read(_SNIFF_BYTES).replace(b"\0", b"").lower()
    # A line of two times, then a label. With a fraction in third place it is some other track, such as pitch.
    timed = re.search(rb'(?:^|[\r\n])[^\w\\\r\n]*[\d.,]+"?\t"?[\d.,]+"?\t(-?\d+[.,]\d+(\s|$))?', top)
    return BEGIN.lower().encode() in top or bool(timed and not timed[1])


def recordings_by_stem(files: Iterable[Path]) -> dict[Path, Path]:
    return {path.with_suffix(""): path for path in files if is_audio(path)}


def read_selections(path: Path, recordings: dict[Path, Path]) -> list[Clip]:
    """The labelled spans of one file. `dawn.txt` and `dawn.Table.1.selections.txt` both belong to `dawn.wav`."""
    parts = path.name.split(".")
    stems = (path.parent / ".".join(parts[:kept]) for kept in range(len(parts) - 1, 0, -1))
    beside = next((recordings[stem] for stem in stems if stem in recordings), None)

    def recording(named: str = "") -> Path:
        for written in (named, PureWindowsPath(named).name) if named else ():
            if (found := locate(path.parent, written)).is_file():
                return found
        if beside is None or (named and PureWindowsPath(named).stem != beside.stem):
            raise EarmarkError(f"{path}: its recording, {named or parts[0] + '.wav'}, is not beside it. Move it there.")
        return beside

    text = read_text(path)
    if BEGIN.lower() in text.lower():
        rows = read_table(path, [BEGIN, END])
        return [_raven_clip(row, recording(row["begin path"] or row["begin file"])) for row in rows]
    lines = [(number, cells_of(line, "\t")) for number, line in enumerate(text.splitlines(), 1) if line[:1] != "\\"]
    below_titles = dropwhile(lambda line: not any(map(is_number, line[1][:2])), lines)
    return [_audacity_clip(f"{path}, line {number}", cells, recording()) for number, cells in below_titles if cells]


def _raven_clip(row: Row, recording: Path) -> Clip:
    column = next((name for name in _LABEL_COLUMNS if name in row.cells), None)
    if column is None:
        raise EarmarkError(f"{row.where} has no label column. Name it one of: {', '.join(_LABEL_COLUMNS)}.")
    length, (start, end) = row.number(END) - row.number(BEGIN), span(row, BEGIN, END)
    if row["file offset (s)"]:  # over several files, Raven's times run on from file to file
        offset = row.number("file offset (s)")
        start, end = offset, round(offset + length, 6)
    return Clip(recording, tidy_label(row[column]), group=str(recording), start=start, end=end)


def _audacity_clip(where: str, cells: list[str], recording: Path) -> Clip:
    row = Row(where, dict(zip(("start", "end"), cells, strict=False)) | {"label": " ".join(cells[2:])}, "\t")
    if (point := row.number("start")) == row.number("end"):
        start, end = max(point - _POINT_SECONDS, 0), point + _POINT_SECONDS
        return Clip(recording, tidy_label(row["label"]), group=str(recording), start=start, end=end)
    return Clip(recording, tidy_label(row["label"]), "", str(recording), *span(row, "start", "end"))
