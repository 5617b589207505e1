"""Detections waiting to be checked."""

import random
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from earmark.data.clips import Clip
from earmark.evaluation.checks import precision_by_threshold, score_bins, verdicts


def in_order(events: Sequence[Clip], order: str) -> list[Clip]:
    """`highest` or `lowest` score first, or else a fixed random sample that takes from each band of scores in turn."""
    if order in ("highest", "lowest"):
        return sorted(events, key=lambda event: event.confidence or 0, reverse=order == "highest")
    shuffled = random.Random(0).sample(events, len(events))
    bands: dict[int, list[Clip]] = {}
    for event, band in zip(shuffled, score_bins(shuffled), strict=True):
        bands.setdefault(band, []).append(event)
    return [event for turn in zip_longest(*(bands[band] for band in sorted(bands))) for event in turn if event]


def review_of(
    events: Sequence[Clip], checks: Sequence[Clip], order: str, count: int
) -> tuple[list[Clip], dict[str, Any]]:
    """Of one class's detections: the next that are unchecked, by score, and what the checks say so far."""
    events = in_order(events, order)
    checked = verdicts(events, checks)
    waiting = [event for event, verdict in zip(events, checked, strict=True) if verdict is None]
    shown = sorted(waiting[:count], key=lambda event: -(event.confidence or 0))
    return shown, {"waiting": len(waiting), "precision": precision_by_threshold(events, checked)}
