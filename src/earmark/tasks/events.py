"""From scores over time to events."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earmark.audio.decode import Samples


class Span(NamedTuple):
    """An event, true or said, in seconds."""

    start: float
    end: float
    label: str
    confidence: float = 1.0


def frame_times(first: int, count: int, step: float) -> NDArray[np.float64]:
    """The start and end in seconds of `count` frames, from frame number `first`."""
    return (first + np.arange(count)[:, None] + np.arange(2)) * step


def events_in(chunks: Iterable[Samples], thresholds: ArrayLike, classes: Sequence[str], step: float) -> Iterator[Span]:
    """Each run of frames at or above its class's threshold, as soon as it ends. `chunks` are (frames, classes)."""
    begun: dict[int, tuple[int, float]] = {}  # runs that reached the end of the last chunk: first frame and peak
    offset = 0
    for scores in filter(len, chunks):
        edges = np.diff((scores >= np.asarray(thresholds)).T, prepend=False, append=False)
        columns, places = (part.tolist() for part in np.nonzero(edges))
        runs, going = [], {}
        for column, first, last in zip(columns[::2], places[::2], places[1::2], strict=True):
            start, peak = begun.pop(column) if first == 0 and column in begun else (offset + first, 0.0)
            peak = max(peak, float(scores[first:last, column].max()))
            if last == len(scores):
                going[column] = start, peak
            else:
                runs.append((start, offset + last, column, peak))
        runs += [(start, offset, column, peak) for column, (start, peak) in begun.items()]
        yield from (Span(start * step, end * step, classes[column], peak) for start, end, column, peak in sorted(runs))
        begun, offset = going, offset + len(scores)
    yield from sorted(Span(start * step, offset * step, classes[at], peak) for at, (start, peak) in begun.items())
