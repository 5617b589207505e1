"""Cutting sound of any length into windows of one length. All positions are in samples."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import Samples

Padding = Literal["silence", "centred", "repeat"]


def clip_slack(window: int) -> int:
    """A clip may overrun its last window by this much, 1%: codecs pad 5 s to a little more."""
    return window // 100


def window_starts(length: int, window: int, hop: int | None = None) -> list[int]:
    """Where `slide` puts windows: `hop` apart or end to end, with the last moved back to end where the sound does."""
    reach = length - window + hop if hop else length - clip_slack(window)
    return [min(start, max(length - window, 0)) for start in range(0, max(reach, 1), hop or window)]


def filled(samples: Samples, window: int, padding: Padding) -> Samples:
    """A whole window. `centred` first takes away any constant offset, and `repeat` then fills with the sound again."""
    samples = samples if padding == "silence" else samples - samples.mean()
    if len(samples) == window:
        return samples
    return np.resize(samples, window) if padding == "repeat" else np.pad(samples, (0, window - len(samples)))


def slide(blocks: Iterable[Samples], window: int, hop: int, slack: int = 0) -> Iterator[tuple[int, Samples]]:
    """Each window's start and samples, holding one block at a time.

    A last window ends where the sound does, unless no more than `slack` samples are left.
    Only a sound shorter than `window` gives a short one.
    """
    held, offset, start, covered = np.zeros(0, np.float32), 0, 0, 0
    for block in blocks:
        held = np.concatenate([held, block])
        while start + window <= offset + len(held):
            yield start, held[start - offset : start - offset + window]
            covered, start = start + window, start + hop
        drop = max(len(held) - window, 0)
        held, offset = held[drop:], offset + drop
    if len(held) and (not covered or offset + len(held) - covered > slack):
        yield offset, held


def stitched(windows: Iterable[tuple[int, int, NDArray[Any]]], step: int, margin: int) -> Iterator[NDArray[Any]]:
    """A sound's frames in order, from the start, length and frames of overlapping windows.

    The last `margin` frames of a window hear too little of what follows, so the next window's are taken instead.
    """
    done, rest = 0, None
    for start, length, frames in windows:
        first, count = (start + step // 2) // step, -(-length // step)
        sure = max(min(count, len(frames) - margin), done - first)
        yield frames[done - first : sure]
        done, rest = first + sure, frames[sure:count]
    if rest is not None:
        yield rest
