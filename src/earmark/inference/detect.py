"""`earmark detect`."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import BLOCK, Samples
from earmark.data.readers.objects import is_path
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.inference.event_files import Event, Place, format_for
from earmark.inference.results import Results, job_name, open_results
from earmark.inference.runner import SURE, opened
from earmark.inference.searching import Search, Searcher, Thresholds
from earmark.inference.sources import Array, Audio, Input, inputs_of
from earmark.model.base import Model
from earmark.progress import Skipped, log, track
from earmark.records import Records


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
    overwrite: bool = False,
) -> Records[Event]:
    """Find events in recordings of any length, in constant memory. Bad files are named and skipped.

    A class called "background", and those named in `background`, give no event. With `out`, rows are written
    as they come; a killed job resumes when it is called again, and then returns only the remaining files' events.
    `scores` names a table for the scores over time.
    """
    inputs, model = inputs_of(audio, rate, streams=True), opened(model)
    paths, live = [each.path for each in inputs if each.path], any(each.is_live for each in inputs)
    searcher = Searcher(
        model, threshold, overlap=overlap, background=background, device=device, precision=precision, live=live
    )
    layout = format_for(Path(out if is_path(out) else ""), format)
    if layout.one_recording and len(inputs) > 1:
        raise EarmarkError(f"An Audacity track is for one recording, not {len(inputs)}. Use --format csv or raven.")
    options = searcher.thresholds.tolist(), overlap, layout.header, precision, scores
    job = partial(job_name, model, paths, *options, uuid.uuid4() if live or len(paths) < len(inputs) else None)
    found, skipped, unfamiliar = Records[Event](), Skipped(), 0.0
    with ExitStack() as stack:
        writing = partial(open_results, inputs=paths, overwrite=overwrite)
        events = stack.enter_context(writing(out, job, layout.header, layout.separator))
        table = stack.enter_context(writing(scores, job, ["path", "start", "end", *model.classes]))
        first = min(events.done, table.done) if scores else events.done
        for number, (each, search) in enumerate(_searches(searcher, inputs[first:]), first):
            if scores and number >= table.done:
                search.on_scores = partial(_write_scores, table, table.spelt(each.path))
            for span in search.events:
                if number >= events.done:
                    found.append(Event(each.path, span.start, min(span.end, each.seconds), span.label, span.confidence))
                    place = Place(
                        events.spelt(each.path), events.rows + 1, events.seconds, min(each.rate, model.rate) / 2
                    )
                    events.write(layout.row(found[-1], place))
            _note(search, each, skipped)
            unfamiliar += search.unfamiliar_seconds
            for results in (events, table):
                if number >= results.done:
                    results.finish(each.seconds)
        skipped.report(out_of=None if found else len(inputs))
    if unfamiliar:
        total = sum(each.seconds for each in inputs)
        log.info("%.0f s of %.0f s were set aside as unlike the training clips, or as plain noise.", unfamiliar, total)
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
    model, sound = opened(model), Input(iter(blocks), rate)
    for search in Searcher(model, threshold, device=device, precision=precision, live=True).each(
        [sound.blocks(model.rate)]
    ):
        yield from (Event(None, *span) for span in search.events)
        _note(search, sound, Skipped())


def _searches(searcher: Searcher, inputs: Sequence[Input]) -> Iterator[tuple[Input, Search]]:
    """Progress is in files or, for a single one, within it."""
    rate = searcher.model.rate
    if len(inputs) == 1 and not inputs[0].is_live:
        return zip(inputs, searcher.each([_tracked(inputs[0], rate)]), strict=True)
    searches = searcher.each(each.blocks(rate) for each in inputs)
    return zip(inputs, track(searches, "Detecting", len(inputs)), strict=True)


def _tracked(sound: Input, rate: int) -> Iterator[Samples]:
    blocks = sound.blocks(rate)
    yield next(blocks)
    yield from track(blocks, "Detecting", round(sound.claimed_seconds * sound.rate / BLOCK))


def _write_scores(table: Results, path: str, times: NDArray[np.float64], scores: Samples) -> None:
    rows = zip(times.round(4).tolist(), scores.astype(float).round(4).tolist(), strict=True)
    table.write(*([path, *when, *values] for when, values in rows))


def _note(search: Search, sound: Input, skipped: Skipped) -> None:
    if search.problem and not sound.path:
        raise search.problem
    if search.problem:
        heard = f"; only its first {sound.seconds:.0f} s were read" if sound.seconds else ""
        skipped.add(AudioError(f"{search.problem}{heard}"))
