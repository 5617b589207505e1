"""What the rows of a corpus say about each recording: what is present, what is absent, and who said so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.data.clips import Clip, is_background, split_labels

UNKNOWN, ABSENT, SOMEWHERE, PRESENT = range(4)
"""What is known of a class at a moment. SOMEWHERE: it is in this recording, at a time that was not given."""


@dataclass(frozen=True)
class Annotation:
    """A statement about the stretch from `start` to `end` seconds.

    `present` classes fill it if it is `timed`, and are otherwise somewhere in it. If it is `exhaustive`, the
    stretch holds no class that is not stated here or by another annotation.
    """

    start: float
    end: float
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    timed: bool = False
    exhaustive: bool = False
    band: tuple[float, float] | None = None
    offered: bool = False
    source: Path | None = None

    @property
    def is_mark(self) -> bool:
        return self.timed and bool(self.present)


@dataclass(frozen=True)
class Recording:
    """One channel of a file, or the mix of all, as an unlabelled `clip`."""

    clip: Clip
    annotations: tuple[Annotation, ...]

    @property
    def marks(self) -> list[Annotation]:
        return [annotation for annotation in self.annotations if annotation.is_mark]


def annotation_of(clip: Clip) -> Annotation:
    present = tuple(name for name in clip.labels if not is_background(name))
    timed = clip.is_span and not clip.somewhere
    return Annotation(
        clip.start,
        np.inf if clip.end is None else clip.end,
        present,
        tuple(split_labels(clip.absent)),
        timed=timed,
        exhaustive=len(present) < len(clip.labels) or bool(present and not timed),
        band=clip.band,
        offered=clip.offered,
        source=clip.source,
    )


def recordings_of(clips: Iterable[Clip], *, complete: bool = False) -> list[Recording]:
    """With `complete`, a recording that has marks holds none of the classes anywhere else."""
    by_file: dict[str, list[Clip]] = {}
    for clip in clips:
        by_file.setdefault(clip.place[0], []).append(clip)
    recordings = []
    for rows in by_file.values():
        fold, group = (next(filter(None, (getattr(row, key) for row in rows)), "") for key in ("fold", "group"))
        for channel in sorted({row.channel for row in rows} - {0}) or [0]:
            said = tuple(annotation_of(row) for row in rows if row.says_something and row.channel in (0, channel))
            if complete and any(annotation.is_mark for annotation in said):
                said += (Annotation(0, np.inf, exhaustive=True),)
            recordings.append(Recording(Clip(rows[0].path, fold=fold, group=group, channel=channel), said))
    return recordings


def within(annotations: Iterable[Annotation], start: float, end: float) -> list[Annotation]:
    """Those that touch a stretch, with times counted from its start."""
    return [
        replace(a, start=a.start - start, end=a.end - start) for a in annotations if a.end > start and a.start < end
    ]


def frame_span(annotation: Annotation, step: float, frames: int) -> slice:
    """The frames of `step` seconds that an annotation covers: at least one."""
    first = min(max(round(annotation.start / step), 0), frames - 1)
    return slice(first, max(round(min(annotation.end / step, frames)), first + 1))


def frame_states(
    annotations: Sequence[Annotation], classes: Sequence[str], step: float, frames: int
) -> NDArray[np.int8]:
    """What is known of each class in each frame, (frames, classes). Of two statements, the higher state stands."""
    states, column = np.full((frames, len(classes)), UNKNOWN, np.int8), {name: at for at, name in enumerate(classes)}
    rejected = np.zeros(states.shape, bool)
    for annotation in annotations:
        span = frame_span(annotation, step, frames)
        own = states[span]
        np.maximum(own, ABSENT if annotation.exhaustive else UNKNOWN, out=own)
        for at in (column[name] for name in annotation.present if name in column):
            np.maximum(own[:, at], PRESENT if annotation.timed else SOMEWHERE, out=own[:, at])
        rejected[span, [column[name] for name in annotation.absent if name in column]] = True
    states[rejected & (states != PRESENT)] = ABSENT
    return states
