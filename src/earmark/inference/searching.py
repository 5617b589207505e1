"""Searching recordings for events, with a detector or with a classifier."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.audio.activity import around_sounds
from earmark.audio.decode import Samples
from earmark.audio.windows import slide
from earmark.data.clips import is_background
from earmark.errors import AudioError, EarmarkError, unknown
from earmark.inference.hits import Hit, hit, merged
from earmark.inference.runner import SURE, Window, check_threshold
from earmark.inference.scoring import FrameScorer, Scorer, Sounds, Verdict
from earmark.model.base import Model
from earmark.tasks.events import Span, events_in, frame_times

Thresholds = float | Mapping[str | None, float] | Mapping[str, float]
"""One for all classes, or some by class. The key None stands for the other classes."""
OnScores = Callable[[NDArray[np.float64], NDArray[Any]], None]
"""Is given times (rows, 2) in seconds, and their scores (rows, classes)."""
_MOST_OVERLAP = 0.95


@dataclass
class Search:
    """The search of one sound. Once its `events` are used up, the rest says how it went."""

    events: Iterator[Span]
    on_scores: OnScores | None = None
    unfamiliar_seconds: float = 0.0
    problem: AudioError | None = None


class Searcher:
    """How a model's scores become events."""

    def __init__(
        self,
        model: Model,
        threshold: Thresholds = SURE,
        *,
        overlap: float = 0.5,
        background: Sequence[str] = (),
    ) -> None:
        if not 0 <= overlap <= _MOST_OVERLAP:
            raise EarmarkError(f"The overlap is a share of the window from 0 to {_MOST_OVERLAP}, not {overlap}.")
        self.model, self.hop = model, max(round(model.window * (1 - overlap)), 1)
        self.thresholds = _by_class(
            threshold, [background] if isinstance(background, str) else background, model.classes
        )

    def each(self, scorer: Scorer, sounds: Sounds) -> Iterator[Search]:
        """A recording that breaks off, as when a recorder's battery dies, keeps the events before the break."""
        if isinstance(scorer, FrameScorer):
            step = scorer.model.hearing.step_seconds
            for chunks in scorer.scores(sounds):
                search = Search(iter(()))
                search.events = events_in(_reported(chunks, step, search), self.thresholds, self.model.classes, step)
                yield search
        else:
            # A model that was not trained on centred clips is used on whole windows, as it was trained.
            cut = around_sounds if self.model.hearing.padding == "centred" else slide
            for windows in scorer.windows(sounds, lambda blocks: cut(blocks, self.model.window, self.hop)):
                search, rate = Search(iter(())), self.model.rate
                hits = merged(self._hits(windows, search))
                search.events = (Span(each.start / rate, each.end / rate, each.label, each.confidence) for each in hits)
                yield search

    def _hits(self, windows: Iterable[tuple[Window, Verdict]], search: Search) -> Iterator[tuple[int, Hit | None]]:
        counted, rate = 0, self.model.rate
        for window, verdict in _until_broken(windows, search):
            start, end = window.start, window.start + window.length
            is_likely = verdict.confidence >= self.thresholds[verdict.guess]
            if search.on_scores:
                search.on_scores(np.array([[start, end]]) / rate, verdict.scores[None])
            if is_likely and not verdict.familiar:
                search.unfamiliar_seconds, counted = search.unfamiliar_seconds + (end - max(start, counted)) / rate, end
            label = self.model.classes[verdict.guess]
            yield (
                start,
                hit(label, verdict.confidence, start, window.samples()) if is_likely and verdict.familiar else None,
            )


def _by_class(threshold: Thresholds, background: Sequence[str], classes: list[str]) -> Samples:
    """A class that is background gets a threshold that nothing reaches."""
    given: dict[str | None, float] = dict(threshold.items()) if isinstance(threshold, Mapping) else {None: threshold}
    for name in {*background, *given} - {None, *classes}:
        raise unknown("class", name, classes)
    usual = given.get(None, SURE)
    own = [check_threshold(given.get(name, usual)) for name in classes]
    return np.where([name in background or is_background(name) for name in classes], np.inf, own)


def _reported(chunks: Iterable[Samples], step: float, search: Search) -> Iterator[Samples]:
    done = 0
    for chunk in _until_broken(chunks, search):
        if search.on_scores:
            search.on_scores(frame_times(done, len(chunk), step), chunk)
        done += len(chunk)
        yield chunk


def _until_broken[T](items: Iterable[T], search: Search) -> Iterator[T]:
    try:
        yield from items
    except AudioError as problem:
        search.problem = problem
