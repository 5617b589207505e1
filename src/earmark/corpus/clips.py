"""The table of clips that every kind of DATA becomes."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.progress import Skipped

_PART = re.compile(
    r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?)([ _-]?(set|data))?|fold[ _-]?\d+", re.I
)


@dataclass(frozen=True, slots=True)
class Clip:
    """A file, or the part of one from `start` to `end` seconds. A blank label means unlabelled."""

    path: Path
    label: str = ""
    fold: str = ""
    group: str = ""
    start: float = 0.0
    end: float | None = None

    @property
    def is_span(self) -> bool:
        return self.end is not None or self.start > 0

    @property
    def place(self) -> tuple[str, float, float | None]:
        """Equal for two rows that name the same sound."""
        return os.path.abspath(self.path), self.start, self.end

    def __str__(self) -> str:
        return f"{self.path} from {self.start:g} s" if self.is_span else str(self.path)


@dataclass
class Corpus:
    """Clips, with the kind of DATA they came from: folder, table, esc50 or urbansound8k."""

    source: Path
    clips: list[Clip]
    layout: str = "table"
    skipped: Skipped = field(default_factory=Skipped)

    def having(self, clips: Iterable[Clip]) -> "Corpus":
        return replace(self, clips=list(clips))


def tidy_label(text: str) -> str:
    """One spelling for labels that look the same: macOS splits accents, and exports pad cells or hide marks in them."""
    return " ".join(unicodedata.normalize("NFC", text).translate(dict.fromkeys(map(ord, "\0\u200b\ufeff"))).split())


def classes_of(clips: Iterable[Clip]) -> list[str]:
    return sorted({clip.label for clip in clips} - {""})


def trainable_classes(clips: Iterable[Clip], source: Path) -> list[str]:
    classes = classes_of(clips)
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no labelled clips"
        raise EarmarkError(
            f"{source} has {found}, and training needs two classes or more. "
            "Name a folder with a folder for each class, or a table of paths and labels; or run `earmark label`."
        )
    if all(map(_PART.fullmatch, classes)):
        raise EarmarkError(
            f"{source} has {classes[0]!r} and {classes[1]!r} for classes, which are parts of a data set. "
            "Name the folder that holds a folder for each class, or a table of paths and labels."
        )
    return classes


def merged(clips: Iterable[Clip]) -> list[Clip]:
    """One row per place. A label wins over a blank; two different labels are an error."""
    kept: dict[object, Clip] = {}
    for clip in clips:
        earlier = kept.setdefault(place := clip.place, clip)
        if earlier.label and clip.label and earlier.label != clip.label:
            raise EarmarkError(f"{clip} is labelled both {earlier.label!r} and {clip.label!r}. Keep one label.")
        if clip.label and not earlier.label:
            kept[place] = clip
    return list(kept.values())
