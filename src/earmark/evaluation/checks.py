"""What a user's checks say about detections."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from earmark.data.clips import Clip, split_labels
from earmark.data.readers import read_labels
from earmark.errors import EarmarkError
from earmark.tasks.clip_scores import wilson_interval

BINS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9)


def read_detections(table: Path) -> list[Clip]:
    events = [clip for clip in read_labels(table).clips if clip.label]
    if untimed := next((clip for clip in events if clip.end is None), None):
        raise EarmarkError(f"{table} has no times for {untimed}. Name a file that `earmark detect` wrote.")
    return events


def verdicts(events: Iterable[Clip], checks: Iterable[Clip]) -> list[bool | None]:
    """Whether each detection was accepted, rejected, or not looked at."""
    said: dict[tuple[object, ...], bool] = {}
    for clip in checks:
        said |= {(*_place(clip), name): False for name in split_labels(clip.absent)}
        said |= {(*_place(clip), name): True for name in clip.labels}
    return [said.get((*_place(event), event.label)) for event in events]


def _place(clip: Clip) -> tuple[str, float, float]:
    return os.path.realpath(clip.path), round(clip.start, 3), round(clip.end or 0, 3)


def score_bins(events: Sequence[Clip]) -> list[int]:
    return [int(np.searchsorted(BINS, event.confidence or 0, side="right")) - 1 for event in events]


def precision_by_threshold(events: Sequence[Clip], checked: Sequence[bool | None]) -> list[dict[str, float | None]]:
    """For one class. Each band of scores counts by its share of the detections, however many of it were checked.

    A band with no check could be all right or all wrong, and widens the interval by its whole share.
    """
    bins = np.array(score_bins(events), int)
    sizes, seen, right = (
        np.bincount(bins[np.array(rows, bool)], minlength=len(BINS))
        for rows in ([True] * len(bins), [each is not None for each in checked], [bool(each) for each in checked])
    )
    table: list[dict[str, float | None]] = []
    for first in np.flatnonzero(sizes):
        own = np.arange(first, len(BINS))
        row = {"threshold": BINS[first], "detections": int(sizes[own].sum()), "checked": int(seen[own].sum())}
        if not len(own := own[seen[own] > 0]):
            table.append({**row, "precision": None, "low": None, "high": None})
            continue
        shares, covered = sizes[own] / sizes[own].sum(), sizes[own].sum() / row["detections"]
        precision = float(shares @ (right[own] / seen[own]))
        low, high = wilson_interval(precision, 1 / float((shares**2 / seen[own]).sum()))
        table.append({**row, "precision": precision, "low": covered * low, "high": covered * high + 1 - covered})
    return table
