"""Cutting sound of any length into windows of one length. All positions are in samples."""

from collections.abc import Iterable, Iterator

import numpy as np

from earmark.audio.decode import Samples


def clip_slack(window: int) -> int:
    """A clip may overrun its last window by this much, 1%: codecs pad 5 s to a little more."""
    return window // 100


def window_starts(length: int, window: int) -> list[int]:
    """Where a clip's windows start: end to end, with the last one moved back to end where the clip does."""
    return [min(start, max(length - window, 0)) for start in range(0, max(length - clip_slack(window), 1), window)]


def padded(samples: Samples, window: int) -> Samples:
    return samples if len(samples) == window else np.pad(samples, (0, window - len(samples)))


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
