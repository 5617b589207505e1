"""Placing windows on what stands out from a recording's floor, so that a brief sound is heard like a clip."""

from collections.abc import Iterable, Iterator

import numpy as np

from earmark.audio.decode import Samples
from earmark.audio.windows import slide

_FRAMES_IN_A_WINDOW, _WINDOWS_AT_ONCE = 64, 16
_BANDS, _LEAST_BINS = 8, 8
_FLOOR_QUANTILE, _START_DB, _KEEP_DB = 0.2, 9, 4.5
_PAUSE = 0.3  # of a window: shorter pauses are within one sound


def around_sounds(blocks: Iterable[Samples], window: int, hop: int) -> Iterator[tuple[int, Samples]]:
    """Like `slide`, but windows do not straddle the edge of a sound: one that is brief is cut out on its own."""
    size = _WINDOWS_AT_ONCE * window
    held, offset = np.zeros(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > size + window:
            *stretches, (start, end, sounds) = _stretches(held[:size], window)
            keep = start if end - start < 3 * window else end - window  # the last one may go on
            yield from _windows(held, offset, [*stretches, (start, keep, sounds)], window, hop)
            held, offset = held[keep:], offset + keep
    if len(held):
        stretches = _stretches(held, window)
        yield from _windows(held, offset, stretches if len(stretches) > 1 else [(0, len(held), True)], window, hop)


def _windows(
    samples: Samples, offset: int, stretches: list[tuple[int, int, bool]], window: int, hop: int
) -> Iterator[tuple[int, Samples]]:
    """The floor is heard too, since a steady sound is one. Only short pauses are not."""
    for start, end, sounds in stretches:
        if end - start >= (1 if sounds else window):
            yield from ((offset + start + at, part) for at, part in slide([samples[start:end]], window, hop))


def _stretches(samples: Samples, window: int) -> list[tuple[int, int, bool]]:
    """The samples divided into sounds and the stretches between them."""
    frame = max(window // _FRAMES_IN_A_WINDOW, 4 * _LEAST_BINS)
    if len(samples) <= window or len(samples) < 8 * frame:
        return [(0, len(samples), True)]
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    power = np.abs(np.fft.rfft((frames - frames.mean(1, keepdims=True)) * np.hanning(frame).astype(np.float32))) ** 2
    edges = np.unique(np.geomspace(_LEAST_BINS, frame // 2, _BANDS).astype(int) // _LEAST_BINS * _LEAST_BINS)[:-1]
    bands = np.add.reduceat(power, [0, *edges], 1)
    padded = np.pad(bands, ((1, 1), (0, 0)), "edge")
    bands = (padded[:-2] + bands + padded[2:]) / 3 + 1e-7 * bands.max() + 1e-30
    rise = 10 * np.log10(bands / np.quantile(bands, _FLOOR_QUANTILE, 0)).max(1)

    sounds: list[list[int]] = []
    for start, end in np.flatnonzero(np.diff(rise > _KEEP_DB, prepend=False, append=False)).reshape(-1, 2).tolist():
        if rise[start:end].max() > _START_DB:
            if sounds and start * frame - sounds[-1][1] < _PAUSE * window:
                start = sounds.pop()[0] // frame
            sounds.append([start * frame, len(samples) if end == len(rise) else end * frame])
    cuts = [0, *(edge for sound in sounds for edge in sound), len(samples)]
    return [(cuts[at], cuts[at + 1], at % 2 == 1) for at in range(len(cuts) - 1) if cuts[at] < cuts[at + 1]]
