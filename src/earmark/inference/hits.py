"""From hits in overlapping windows to events. All positions are in samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from earmark.audio.decode import Samples
from earmark.audio.spectra import frame_power

_FRAMES, _EDGE_DB = 100, 25


@dataclass
class Hit:
    """A class heard from `start` to `end`. `reach` is where its last window ends; `evidence` sums confidences."""

    label: str
    start: int
    end: int
    reach: int
    confidence: float
    evidence: float


def hit(label: str, confidence: float, start: int, samples: Samples) -> Hit:
    """A window's hit, less the quiet at either end."""
    frames = min(_FRAMES, len(samples))
    power = frame_power(torch.from_numpy(samples)[None], frames)[0].numpy()
    loud, size = np.flatnonzero(power >= power.max() * 10 ** (-_EDGE_DB / 10)), len(samples) // frames
    end = len(samples) if loud[-1] == frames - 1 else int(loud[-1] + 1) * size
    return Hit(label, start + int(loud[0]) * size, start + end, start + len(samples), confidence, confidence)


def merged(windows: Iterable[tuple[int, Hit | None]]) -> Iterator[Hit]:
    """Join hits of one class in windows that overlap or touch, given each window's start and its hit, if any.

    A window that catches only the edge of a sound often mistakes it, so an event
    that lies mostly inside one with more evidence is dropped.
    """
    pending: list[Hit] = []
    settled = 0  # how many of `pending` are decided, and kept only as rivals of the rest
    for start, new in windows:
        if new:
            last = next((old for old in pending[settled:] if old.label == new.label and old.reach >= start), None)
            if last:
                last.start, last.end = min(last.start, new.start), max(last.end, new.end)
                last.reach, last.evidence = new.reach, last.evidence + new.evidence
                last.confidence = max(last.confidence, new.confidence)
            else:
                pending.append(new)
        while settled < len(pending) and all(
            rival.reach < start for rival in pending if _shared(pending[settled], rival) > 0
        ):
            yield from _unless_covered(pending[settled], pending)
            settled += 1
        while settled and pending[0].reach < min([start, *(event.start for event in pending[settled:])]):
            pending, settled = pending[1:], settled - 1
    for event in pending[settled:]:
        yield from _unless_covered(event, pending)


def _shared(one: Hit, other: Hit) -> int:
    return min(one.end, other.end) - max(one.start, other.start)


def _unless_covered(event: Hit, rivals: list[Hit]) -> Iterator[Hit]:
    if not any(
        2 * _shared(event, rival) > event.end - event.start for rival in rivals if rival.evidence > event.evidence
    ):
        yield event
