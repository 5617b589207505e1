"""`earmark detect`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import Samples
from earmark.data.readers.objects import is_path
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.inference.event_files import Event, Place, format_for
from earmark.inference.per_file import Answer, FileJob, each_outcome
from earmark.inference.results import Results, open_results
from earmark.inference.runner import SURE, opened
from earmark.inference.scoring import Scorer, Sounds, scorer_of
from earmark.inference.searching import OnScores, Search, Searcher, Thresholds
from earmark.inference.sources import Array, Audio, Input, inputs_of
from earmark.jobs import Workers
from earmark.model.base import Model
from earmark.progress import Skipped, count, log
from earmark.records import Records
from earmark.tasks.events import Span

_SCORE_STEPS, _ROWS_AT_ONCE = 10_000, 4096


def detect(
    model: Model | PathLike,
    audio: Audio,
    out: PathLike | TextIO | None = None,
    *,
    rate: int | None = None,
    threshold: Thresholds = SURE,
    scores: PathLike | None = None,
    overlap: float = 0.5,
    background: Sequence[str] = (),
    format: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    jobs: int = 1,
    ray: str | None = None,
    collect: bool = True,
    overwrite: bool = False,
) -> Records[Event]:
    """Find events in recordings of any length. Bad files are named and skipped.

    A class called "background", and those named in `background`, give no event. With `out`, rows are written file by
    file, and `scores` names a table for the scores over time. Files that were done before are not done again.
    `jobs` and `ray` share the files among workers. Without `collect`, events are only written, and none is returned.
    """
    inputs, model, workers = inputs_of(audio, rate, streams=True), opened(model), Workers(device, jobs, ray)
    job = _Detection(Searcher(model, threshold, overlap=overlap, background=background), precision, bool(scores))
    layout = format_for(Path(out if is_path(out) else ""), format)
    if layout.one_recording and len(inputs) > 1:
        raise EarmarkError(f"An Audacity track is for one recording, not {len(inputs)}. Use --format csv or raven.")
    found, skipped, seconds, unfamiliar = Records[Event](), Skipped(), 0.0, 0.0
    with ExitStack() as stack:
        writing = partial(open_results, inputs=[each.path for each in inputs if each.path], overwrite=overwrite)
        events = stack.enter_context(writing(out, layout.header, layout.separator))
        table = stack.enter_context(writing(scores, ["path", "start", "end", *model.classes]))
        for each, search in job.searches(inputs, workers, lambda each: partial(_write_scores, table, each.path)):
            spelt = events.spelt(each.path)
            # A stream's events are written one by one, and a file's all at once.
            for spans in ([span] for span in search.events) if each.is_live else [list(search.events)]:
                own = [Event(each.path, s.start, min(s.end, each.seconds), s.label, s.confidence) for s in spans]
                top_hz, numbered = min(each.rate, model.rate) / 2, enumerate(own, events.rows + 1)
                events.write(*(layout.row(event, Place(spelt, row, seconds, top_hz)) for row, event in numbered))
                found += own if collect else []
            _note(search, each, skipped)
            seconds, unfamiliar = seconds + each.seconds, unfamiliar + search.unfamiliar_seconds
        skipped.report(out_of=None if events.rows else len(inputs))
    if unfamiliar:
        log.info(
            "%.0f s of %.0f s were set aside as unlike the training clips, or as plain noise.", unfamiliar, seconds
        )
    log.info("Found %s in %s, of %s.", count(events.rows, "event"), count(len(inputs), "recording"), _length(seconds))
    return found


def listen(
    model: Model | PathLike,
    blocks: Iterable[Array],
    *,
    rate: int,
    threshold: Thresholds = SURE,
    device: str = "auto",
    precision: str = "auto",
) -> Iterator[Event]:
    """Events in a stream of blocks, such as a microphone's, each as soon as it is settled."""
    job = _Detection(Searcher(opened(model), threshold), precision, False)
    for sound, search in job.searches([Input(iter(blocks), rate)], Workers(device)):
        yield from (Event(None, *span) for span in search.events)
        _note(search, sound, Skipped())


class _Detection(FileJob):
    """An answer holds events (start, end, class, confidence), the seconds set aside, and any times and scores."""

    doing = "Detecting"

    def __init__(self, searcher: Searcher, precision: str, with_scores: bool) -> None:
        super().__init__(searcher.model, precision, [searcher.thresholds.tolist(), searcher.hop, with_scores])
        self._searcher, self._with_scores = searcher, with_scores

    def answers(self, scorer: Scorer, sounds: Sounds) -> Iterator[Answer]:
        numbers = {name: number for number, name in enumerate(self.model.classes)}
        for search in self._searcher.each(scorer, sounds):
            scored: list[tuple[NDArray[np.float64], NDArray[np.uint16]]] = []
            search.on_scores = partial(_hold_scores, scored) if self._with_scores else None
            events = np.array([(s.start, s.end, numbers[s.label], s.confidence) for s in search.events]).reshape(-1, 4)
            tables = map(np.concatenate, zip(*scored, strict=True))
            yield [events, np.array([search.unfamiliar_seconds]), *tables], search.problem

    def searches(
        self, inputs: Sequence[Input], workers: Workers, on_scores: Callable[[Input], OnScores] | None = None
    ) -> Iterator[tuple[Input, Search]]:
        """A stream is searched here, as it comes."""
        if inputs and inputs[0].is_live:
            scorer = scorer_of(self.model, workers.device, self.precision, live=True)
            for search in self._searcher.each(scorer, [inputs[0].stream(self.model.rate)]):
                search.on_scores = on_scores(inputs[0]) if on_scores and self._with_scores else None
                yield inputs[0], search
            return
        for outcome, each in zip(each_outcome(self, inputs, workers), inputs, strict=True):
            each.seconds, each.rate, (events, unfamiliar, *scored) = outcome.seconds, outcome.rate, outcome.arrays
            if scored and on_scores:
                on_scores(each)(scored[0], scored[1] / _SCORE_STEPS)
            spans = (Span(start, end, self.model.classes[int(at)], peak) for start, end, at, peak in events.tolist())
            yield each, Search(spans, None, float(unfamiliar[0]), outcome.problem)


def _hold_scores(
    held: list[tuple[NDArray[np.float64], NDArray[np.uint16]]], times: NDArray[np.float64], scores: Samples
) -> None:
    held.append((times, (scores.astype(float) * _SCORE_STEPS).round().astype(np.uint16)))


def _write_scores(table: Results, path: Path | None, times: NDArray[np.float64], scores: Samples) -> None:
    spelt = table.spelt(path)
    for first in range(0, len(times), _ROWS_AT_ONCE):
        some = np.hstack([each[first : first + _ROWS_AT_ONCE] for each in (times, scores)])
        table.write(*([spelt, *row] for row in some.round(4).tolist()))


def _length(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds:,.0f} s"


def _note(search: Search, sound: Input, skipped: Skipped) -> None:
    if search.problem and not sound.path:
        raise search.problem
    if search.problem:
        heard = f"; only its first {sound.seconds:.0f} s were read" if sound.seconds else ""
        skipped.add(AudioError(f"{search.problem}{heard}"))
