"""Events as rows of CSV, Raven and Audacity files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.corpus.selections import BEGIN, END
from earmark.errors import unknown


@dataclass(frozen=True)
class Event:
    """Times are in seconds from the start of the file."""

    path: Path
    start: float
    end: float
    label: str
    confidence: float


@dataclass(frozen=True)
class Format:
    """`row` takes an event, its number in the file and the model's highest frequency."""

    header: Sequence[str]
    separator: str
    row: Callable[[Event, int, float], Sequence[object]]
    one_recording: bool = False


def _times(event: Event) -> tuple[str, str]:
    return f"{event.start:.3f}", f"{event.end:.3f}"


def _raven_row(event: Event, number: int, top_hz: float) -> Sequence[object]:
    place = (*_times(event), 0, f"{top_hz:g}", str(event.path.absolute()), _times(event)[0])
    return number, "Spectrogram 1", 1, *place, event.label, f"{event.confidence:.4f}"


_RAVEN_PLACE = BEGIN, END, "Low Freq (Hz)", "High Freq (Hz)", "Begin Path", "File Offset (s)"
FORMATS = {
    "csv": Format(
        ["path", "start", "end", "label", "confidence"],
        ",",
        lambda event, *_: (str(event.path), *_times(event), event.label, f"{event.confidence:.4f}"),
    ),
    "raven": Format(["Selection", "View", "Channel", *_RAVEN_PLACE, "Annotation", "Confidence"], "\t", _raven_row),
    "audacity": Format([], "\t", lambda event, *_: (*_times(event), event.label), one_recording=True),
}


def format_for(out: Path, name: str | None) -> Format:
    """By name, or else by the file's ending: `.selections.txt` is Raven's, any other `.txt` Audacity's."""
    ending = out.name.lower()
    name = name or ("raven" if ending.endswith(".selections.txt") else "audacity" if ending.endswith(".txt") else "csv")
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    return FORMATS[name]
