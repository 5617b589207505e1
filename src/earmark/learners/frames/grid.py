"""Choosing the rate, the hop and the window that suit some marks."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from earmark.audio.features import LogMel
from earmark.data.annotations import Recording
from earmark.errors import EarmarkError
from earmark.limits import MIN_RATE
from earmark.model.detector import FrameGrid

WINDOW_FRAMES = (64, 128, 256, 512)
_USUAL_HOP = 0.01
_HOPS_IN_SHORTEST, _HOPS_IN_USUAL = 2.5, 300
_LEAST_HOP, _MOST_USUAL_HOP, _MOST_HOP = 16, 1024, 16384
_ROOM_ABOVE = 1.5


def mark_seconds(recordings: Sequence[Recording]) -> dict[str, float]:
    """The median length of each class's marks: of those that users drew, where there are any."""
    drawn: dict[str, list[float]] = defaultdict(list)
    offered: dict[str, list[float]] = defaultdict(list)
    for mark in (mark for recording in recordings for mark in recording.marks if math.isfinite(mark.end)):
        for name in mark.present:
            (offered if mark.offered else drawn)[name].append(mark.end - mark.start)
    return {name: statistics.median(own) for name, own in (offered | drawn).items()}


def rate_for_bands(rate: int, recordings: Sequence[Recording]) -> int:
    """Halve the rate while every box stays well below Nyquist, so that low sounds get more of the bands."""
    stated = [each for recording in recordings for each in recording.annotations if each.present]
    top = max((each.band[1] if each.band else math.inf for each in stated), default=math.inf)
    while rate // 2 >= max(2 * _ROOM_ABOVE * top, MIN_RATE):
        rate //= 2
    return rate


def choose_hop(rate: int, lengths: Sequence[float]) -> int:
    """10 ms, halved until the briefest class spans a few hops, or doubled while the usual one spans hundreds."""
    hop = min(_USUAL_HOP * rate, _MOST_USUAL_HOP)
    while lengths and hop > min(lengths) * rate / _HOPS_IN_SHORTEST:
        hop /= 2
    while (
        lengths and 2 * hop <= min(statistics.median(lengths) / _HOPS_IN_USUAL, min(lengths) / _HOPS_IN_SHORTEST) * rate
    ):
        hop *= 2
    return min(max(round(hop), _LEAST_HOP), _MOST_HOP)


def choose_grid(
    features: object,
    rate: int,
    lengths: Sequence[float],
    recordings: Sequence[float],
    seconds: float | None = None,
    longest: int = WINDOW_FRAMES[-1],
) -> tuple[LogMel, FrameGrid]:
    """The front end with its hop settled by the marks' `lengths`, and windows of `seconds`.

    Otherwise they are the shortest that hold most `recordings`, with at most `longest` scores.
    """
    if not isinstance(features, LogMel):
        raise EarmarkError("Scoring frames needs features with a hop: log-mel, above-floor or mfcc.")
    hop = features.hop or choose_hop(rate, lengths)
    fft_size = features.fft_size or max(2 ** math.ceil(math.log2(2 * hop)), 4 * features.bands)
    usual = np.quantile(recordings, 0.9) * rate / (2 * hop)
    frames = min(next((frames for frames in WINDOW_FRAMES if frames >= usual), longest), longest)
    frames = max(round(seconds * rate / hop / 64), 1) * 32 if seconds else frames
    grid = FrameGrid(rate, frames * 2 * hop, "repeat", 2 * hop, min(frames // 8, 16))
    return features.but(hop=hop, fft_size=min(fft_size, 32768)), grid
