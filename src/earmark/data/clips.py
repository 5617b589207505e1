"""The rows that every kind of DATA becomes. `annotations` says what they mean."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.progress import Skipped

BACKGROUND, WITHDRAWN = "background", "unlabelled"
JOIN = ";"
_PART = re.compile(
    r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?)([ _-]?(set|data))?|fold[ _-]?\d+", re.I
)


@dataclass(frozen=True, slots=True)
class Clip:
    """A file, or the part of one from `start` to `end` seconds. A blank label means unlabelled.

    `label` and `absent` join the classes that are here, and that are not, by ";". `channel` counts from 1, with 0
    for all. `band` is in Hz. A span's classes fill it, unless they are only `somewhere` in it.
    It was `offered` if a search or a detector found it, and a user only checked it. `confidence` is a detector's.
    `source` is the table or folder that gave the label.
    """

    path: Path
    label: str = ""
    fold: str = ""
    group: str = ""
    start: float = 0.0
    end: float | None = None
    absent: str = ""
    channel: int = 0
    band: tuple[float, float] | None = None
    somewhere: bool = False
    offered: bool = False
    confidence: float | None = field(default=None, compare=False)
    source: Path | None = field(default=None, compare=False, repr=False)

    @property
    def labels(self) -> list[str]:
        return split_labels(self.label)

    @property
    def is_span(self) -> bool:
        return self.end is not None or self.start > 0

    @property
    def says_something(self) -> bool:
        return bool(self.label or self.absent)

    @property
    def place(self) -> tuple[str, float, float | None, int]:
        """Equal for two rows that name the same sound."""
        return os.path.abspath(self.path), self.start, self.end, self.channel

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

    @property
    def files(self) -> set[Path]:
        """Its recordings and tables."""
        return {self.source, *(path for clip in self.clips for path in (clip.path, clip.source) if path)}


def tidy_name(text: str) -> str:
    """One spelling for names that look the same: macOS splits accents, and exports pad cells or hide marks in them."""
    return " ".join(unicodedata.normalize("NFC", text).translate(dict.fromkeys(map(ord, "\0\u200b\ufeff"))).split())


def tidy_label(*texts: str) -> str:
    """The classes that the texts name, each once and in order."""
    return JOIN.join(sorted({tidy_name(name) for text in texts for name in text.split(JOIN)} - {""}))


def split_labels(label: str) -> list[str]:
    return label.split(JOIN) if label else []


def is_background(name: str) -> bool:
    return name.casefold() == BACKGROUND


def names_a_part(name: str) -> bool:
    """Whether a name is that of a part of a data set, such as `train` or `fold2`."""
    return bool(_PART.fullmatch(name))


def classes_of(clips: Iterable[Clip]) -> list[str]:
    return sorted({name for clip in clips for name in clip.labels})


def merged(clips: Iterable[Clip]) -> list[Clip]:
    """One row per place. A span gets all its labels. A whole file's label says "and no others", so two are an error."""
    kept: dict[object, Clip] = {}
    for clip in clips:
        earlier = kept.setdefault(place := (clip.place, clip.band), clip)
        if earlier is clip or not clip.says_something:
            continue
        if earlier.label and clip.label and earlier.label != clip.label and not clip.is_span:
            raise EarmarkError(
                f"{clip} is labelled both {earlier.label!r} and {clip.label!r}. "
                f"Keep one label, or write both in one cell: {tidy_label(earlier.label, clip.label)}"
            )
        kept[place] = replace(
            clip,
            label=tidy_label(earlier.label, clip.label),
            absent=tidy_label(earlier.absent, clip.absent),
            fold=clip.fold or earlier.fold,
            group=clip.group or earlier.group,
        )
    return list(kept.values())
