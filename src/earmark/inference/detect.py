"""`earmark detect`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from earmark.audio.decode import open_audio, stream
from earmark.corpus.folders import find_audio
from earmark.errors import AudioError, EarmarkError, unknown
from earmark.files import PathLike
from earmark.inference.event_files import Event, format_for
from earmark.inference.events import Hit, hit, merged
from earmark.inference.results import job_name, open_results
from earmark.inference.scoring import UNSURE_BELOW, Heard, Model, Scorer, check_threshold
from earmark.progress import Skipped, track

_MOST_OVERLAP = 0.95
_FEW_FILES = 20


def detect(
    model: Model,
    audio: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    threshold: float = UNSURE_BELOW,
    overlap: float = 0.5,
    background: Sequence[str] = (),
    format: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    overwrite: bool = False,
) -> list[Event]:
    """Find events in recordings of any length, in constant memory. Bad files are named and skipped.

    A class called "background", and those named in `background`, give no event. With `out`, rows are written
    as they come; a killed job resumes when it is called again, and then returns only the remaining files' events.
    """
    if not 0 <= overlap <= _MOST_OVERLAP:
        raise EarmarkError(f"The overlap is a share of the window from 0 to {_MOST_OVERLAP}, not {overlap}.")
    paths = find_audio(audio if isinstance(audio, Sequence) and not isinstance(audio, str) else [audio])
    scorer = Scorer(model, device, precision)
    ignored = {*([background] if isinstance(background, str) else background)}
    for name in ignored.difference(scorer.model.classes):
        raise unknown("background class", name, scorer.model.classes)
    ignored |= {name for name in scorer.model.classes if name.casefold() == "background"}
    search = _Search(scorer, check_threshold(threshold), max(round(scorer.model.window * (1 - overlap)), 1), ignored)
    layout, found = format_for(Path(out or ""), format), []
    if layout.one_recording and len(paths) > 1:
        raise EarmarkError(f"An Audacity track is for one recording, not {len(paths)}. Use --format csv or raven.")
    job = partial(job_name, scorer.model, paths, threshold, overlap, sorted(ignored), layout.header, precision)
    with open_results(out, job, layout.header, layout.separator, overwrite=overwrite) as results:
        for events in search.each_file(paths[results.done :]):
            for event in events:
                results.write(layout.row(event, results.rows + 1, scorer.model.rate / 2))
                found.append(event)
            results.finish()
        search.skipped.report(out_of=None if found else len(paths))
    return found


class _Search:
    def __init__(self, scorer: Scorer, threshold: float, hop: int, ignored: set[str]) -> None:
        self.scorer, self.threshold, self.hop, self.ignored = scorer, threshold, hop, ignored
        self.skipped = Skipped()

    def each_file(self, paths: Sequence[Path]) -> Iterator[Iterator[Event]]:
        recordings = self.scorer.windows((stream(path, self.scorer.model.rate) for path in paths), self.hop)
        few = len(paths) <= _FEW_FILES  # then progress is shown within each, since they may be hours long
        for path, windows in zip(paths, recordings if few else track(recordings, "Detecting", len(paths)), strict=True):
            yield self._events(path, self._tracked(path, windows) if few else windows)

    def _tracked(self, path: Path, windows: Iterator[Heard]) -> Iterator[Heard]:
        with open_audio(path) as source:
            total = round(source.claimed_seconds * self.scorer.model.rate / self.hop)
        yield from track(windows, "Detecting", total)

    def _events(self, path: Path, windows: Iterator[Heard]) -> Iterator[Event]:
        rate = self.scorer.model.rate
        for found in merged(self._hits(windows)):
            yield Event(path, found.start / rate, found.end / rate, found.label, found.confidence)

    def _hits(self, windows: Iterator[Heard]) -> Iterator[tuple[int, Hit | None]]:
        """A recording that breaks off, as when a recorder's battery dies, keeps the events before the break."""
        reached = 0.0
        try:
            for heard in windows:
                verdict = heard.verdict
                label, reached = self.scorer.model.classes[verdict.guess], heard.start / self.scorer.model.rate
                counts = verdict.is_sure(self.threshold) and label not in self.ignored
                yield heard.start, hit(label, verdict.confidence, heard.start, heard.samples) if counts else None
        except AudioError as problem:
            self.skipped.add(
                AudioError(f"{problem}; only its first {reached:g} s were searched") if reached else problem
            )
