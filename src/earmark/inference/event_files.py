"""Events as rows of CSV, Raven and Audacity files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.data.readers.raven import BEGIN, END, HIGH, LOW, OFFSET
from earmark.errors import unknown


@dataclass(frozen=True, slots=True)
class Event:
    """Times are in seconds from the start of the file. An array has no path."""

    path: Path | None
    start: float
    end: float
    label: str
    confidence: float


@dataclass(frozen=True)
class Place:
    """An event's file as the table spells it, its row, the seconds of all earlier files, and the top of its band."""

    path: str
    number: int
    earlier_seconds: float
    top_hz: float


@dataclass(frozen=True)
class Format:
    header: Sequence[str]
    separator: str
    row: Callable[[Event, Place], Sequence[object]]
    one_recording: bool = False


def _times(event: Event, later: float = 0) -> tuple[str, str]:
    digits = 3 if event.end - event.start >= 0.01 else 5
    return f"{event.start + later:.{digits}f}", f"{event.end + later:.{digits}f}"


def _raven_row(event: Event, place: Place) -> Sequence[object]:
    """Raven lays a table's files end to end, so times run on."""
    box = (*_times(event, place.earlier_seconds), 0, f"{place.top_hz:g}")
    file = str(event.path.absolute()) if event.path else ""
    return place.number, "Spectrogram 1", 1, *box, file, _times(event)[0], event.label, f"{event.confidence:.4f}"


FORMATS = {
    "csv": Format(
        ["path", "start", "end", "label", "confidence"],
        ",",
        lambda event, place: (place.path, *_times(event), event.label, f"{event.confidence:.4f}"),
    ),
    "raven": Format(
        ["Selection", "View", "Channel", BEGIN, END, LOW, HIGH, "Begin Path", OFFSET, "Annotation", "Confidence"],
        "\t",
        _raven_row,
    ),
    "audacity": Format([], "\t", lambda event, *_: (*_times(event), event.label), one_recording=True),
}


def format_for(out: Path, name: str | None) -> Format:
    """By name, or else by the file's ending: `.selections.txt` is Raven's, any other `.txt` Audacity's."""
    ending = out.name.lower()
    name = name or ("raven" if ending.endswith(".selections.txt") else "audacity" if ending.endswith(".txt") else "csv")
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    return FORMATS[name]
