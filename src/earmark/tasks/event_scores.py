"""Scores of detections against marks.

Segments are seconds, and an event matches if it starts within 0.2 s and ends within 0.2 s or half its length: both
as in sed_eval. That collar is wider than many a syllable, so events are also matched by sharing 30% of their union.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from earmark.audio.decode import Samples
from earmark.tasks.clip_scores import rates
from earmark.tasks.events import Span

_COLLAR, _LEAST_OVERLAP = 0.2, 0.3
Times = NDArray[np.float64]
Figures = dict[str, float]


@dataclass(frozen=True)
class Searched:
    """One recording: its true and said events, and each class's peak score in each second (seconds, classes)."""

    seconds: float
    true: Sequence[Span]
    said: Sequence[Span]
    peaks: Samples


def raise_peaks(peaks: Samples, times: NDArray[Any], scores: Samples) -> None:
    """Bring each second's `peaks` up to the scores (rows, classes) whose times (rows, 2) touch it."""
    firsts, lasts = times[:, 0].astype(int), np.minimum(np.ceil(times[:, 1] - 1e-9).astype(int), len(peaks))
    for later in range((lasts - firsts).max(initial=0)):
        rows = firsts + later < lasts
        np.maximum.at(peaks, firsts[rows] + later, scores[rows])


def detection_scores(recordings: Sequence[Searched], classes: Sequence[str]) -> tuple[Figures, dict[str, Figures]]:
    """The mean over the classes that occur, and each class's figures. A false alarm touches no mark of its class."""
    names = [*classes, *sorted({span.label for each in recordings for span in each.true} - set(classes))]
    sides = [(_by_class(each.true), _by_class(each.said)) for each in recordings]
    hours = sum(each.seconds for each in recordings) / 3600
    per_class = {}
    for column, name in enumerate(names):
        pairs = [(true[name], said[name]) for true, said in sides]
        heard = [pair for pair in pairs if len(pair[0]) + len(pair[1])]
        marks, detections = (sum(len(pair[side]) for pair in heard) for side in (0, 1))
        seconds = [(_seconds(true), _seconds(said)) for true, said in heard]
        both = sum(len(true & said) for true, said in seconds)
        wanted, given = (sum(len(pair[side]) for pair in seconds) for side in (0, 1))
        false = sum(len(said) - len(set(_pairs(true, said, _touch).indices)) for true, said in heard)
        per_class[name] = {
            **rates(both, wanted, given, "segment_"),
            **rates(sum(_matches(*pair, _within_collars) for pair in heard), marks, detections, "event_"),
            **rates(sum(_matches(*pair, _overlap_enough) for pair in heard), marks, detections, "overlap_"),
            "average_precision": _average_precision(recordings, pairs, column) if column < len(classes) else 0.0,
            "false_alarms_an_hour": false / hours,
            "marks": marks,
        }
    occurring = [row for row in per_class.values() if row["marks"]] or list(per_class.values())
    mean = {key: float(np.mean([row[key] for row in occurring])) for key in occurring[0]}
    totals = {key: sum(row[key] for row in per_class.values()) for key in ("false_alarms_an_hour", "marks")}
    return mean | totals, per_class


def _by_class(spans: Iterable[Span]) -> dict[str, Times]:
    lists = defaultdict(list)
    for span in sorted(spans):
        lists[span.label].append(span[:2])
    return defaultdict(lambda: np.zeros((0, 2)), {name: np.array(times) for name, times in lists.items()})


def _seconds(times: Times) -> set[int]:
    return {second for start, end in times.tolist() for second in range(int(start), math.ceil(end))}


def _shared(true: Times, said: Times) -> Times:
    return np.minimum(true[1], said[:, 1]) - np.maximum(true[0], said[:, 0])


def _touch(true: Times, said: Times) -> NDArray[np.bool_]:
    return _shared(true, said) > 0


def _overlap_enough(true: Times, said: Times) -> NDArray[np.bool_]:
    return _shared(true, said) >= _LEAST_OVERLAP * (np.maximum(true[1], said[:, 1]) - np.minimum(true[0], said[:, 0]))


def _within_collars(true: Times, said: Times) -> NDArray[np.bool_]:
    return (abs(said[:, 0] - true[0]) <= _COLLAR) & (abs(said[:, 1] - true[1]) <= max(_COLLAR, (true[1] - true[0]) / 2))


def _pairs(true: Times, said: Times, fit: Callable[[Times, Times], NDArray[np.bool_]]) -> csr_array:
    """Which said events fit each true one. They are in order, so only those nearby are tried."""
    reached, rows = np.maximum.accumulate(said[:, 1]), [np.zeros(0, int)]
    for mark in true:
        first = np.searchsorted(reached, mark[0] - _COLLAR)
        last = np.searchsorted(said[:, 0], mark[1] + _COLLAR, side="right")
        rows.append(first + np.flatnonzero(fit(mark, said[first:last])))
    columns = np.concatenate(rows)
    return csr_array((np.ones(len(columns)), columns, np.cumsum(list(map(len, rows)))), (len(true), len(said)))


def _matches(true: Times, said: Times, fit: Callable[[Times, Times], NDArray[np.bool_]]) -> int:
    return int((maximum_bipartite_matching(_pairs(true, said, fit)) >= 0).sum()) if len(true) and len(said) else 0


def _average_precision(recordings: Sequence[Searched], pairs: Sequence[tuple[Times, Times]], column: int) -> float:
    from sklearn.metrics import average_precision_score

    truth = [np.zeros(len(each.peaks), bool) for each in recordings]
    for row, (true, _) in zip(truth, pairs, strict=True):
        row[[second for second in _seconds(true) if second < len(row)]] = True
    peaks, present = np.concatenate([each.peaks[:, column] for each in recordings]), np.concatenate(truth)
    return float(average_precision_score(present, peaks)) if present.any() else 0.0
