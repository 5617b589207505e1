"""`earmark summarise`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime, timedelta
from pathlib import Path

from earmark.audio.encode import wav_bytes
from earmark.data.clips import Clip, Corpus
from earmark.data.clock import site_of, started_at
from earmark.data.files import audio_files
from earmark.data.folders import find_audio
from earmark.data.reader import labels_file
from earmark.data.readers import read_labels
from earmark.data.sounds import sounds_of
from earmark.errors import EarmarkError
from earmark.evaluation.checks import read_detections, verdicts
from earmark.evaluation.summary_page import summary_page
from earmark.files import PathLike
from earmark.outputs import check_output, made_from, write_output
from earmark.progress import count, log, track
from earmark.records import Records
from earmark.tables import write_table

Slot = tuple[str, str, int | None]
"""A site, a day and an hour. A recording with no clock time has a blank day and no hour."""
_AROUND_SECONDS = 0.5


@dataclass
class Count:
    """`events` leaves out those that a user `rejected`, and includes those `accepted`."""

    label: str
    site: str
    day: str
    hour: int | None
    events: int = 0
    minutes: float = 0.0
    hours_recorded: float = 0.0
    accepted: int = 0
    rejected: int = 0


def summarise(
    events: PathLike, out: PathLike, *, audio: PathLike | None = None, clips: bool = False, overwrite: bool = False
) -> Records[Count]:
    """Write `counts.csv` and `report.html` in `out`: events for each class, site, day and hour that was recorded.

    `audio` is the folder that was searched, if earmark does not remember it. `clips` also cuts each event out.
    """
    table, out = Path(events), Path(out)
    found = read_detections(table)
    searched = _searched(table, found, audio)
    root = Path(
        os.path.abspath(audio) if audio and Path(audio).is_dir() else os.path.commonpath([p.parent for p in searched])
    )
    for name in ("counts.csv", "report.html"):
        check_output(out / name, [table], overwrite=overwrite)
    if clips and out.resolve().is_relative_to(root.resolve()):
        raise EarmarkError(f"Clips in {out} would be taken for recordings of {root}. Choose a folder outside it.")
    corpus = Corpus(table, list(map(Clip, searched)))
    files = audio_files(corpus)
    starts = {path: started_at(path) for path in searched}
    if timeless := [path for path, start in starts.items() if start is None]:
        log.info(
            "%s with no clock time in the name or in GUANO, such as %s.", count(len(timeless), "file"), timeless[0]
        )

    def slots(path: Path, start: float, end: float) -> Iterator[tuple[Slot, float]]:
        return _by_hour(site_of(path, root), starts[path], start, end)

    recorded: dict[Slot, float] = defaultdict(float)
    for path, file in files.items():
        for slot, seconds in slots(path, 0, file.seconds):
            recorded[slot] += seconds / 3600
    checks = _checks(root)
    found += _relabelled(found, checks)
    counts = {
        (name, slot): Count(name, *slot, hours_recorded=round(hours, 6))
        for name in sorted({event.label for event in found})
        for slot, hours in recorded.items()
    }
    kept = []
    for event, verdict in zip(found, verdicts(found, checks), strict=True):
        for place, (slot, seconds) in enumerate(slots(Path(event.place[0]), event.start, event.end or 0)):
            row = counts.setdefault((event.label, slot), Count(event.label, *slot))
            row.minutes = round(row.minutes + (verdict is not False) * seconds / 60, 6)
            if not place:
                row.events += verdict is not False
                row.accepted, row.rejected = row.accepted + (verdict is True), row.rejected + (verdict is False)
        kept += [event] * (verdict is not False)

    rows = Records(sorted(counts.values(), key=lambda row: (row.label, row.site, row.day, row.hour or 0)))
    write_table(out / "counts.csv", [[field.name for field in fields(Count)], *map(astuple, rows)])
    write_output(out / "report.html", summary_page(table.name, [vars(row) for row in rows], recorded, corpus.skipped))
    if clips:
        _cut_out(kept, root, out / "clips", overwrite)
    corpus.skipped.report()
    return rows


def _searched(table: Path, events: Sequence[Clip], audio: PathLike | None) -> list[Path]:
    named = [Path(event.place[0]) for event in events]
    files = [Path(os.path.abspath(path)) for path in find_audio([audio])] if audio else made_from(table)
    if stray := next((path for path in set(named) - set(files) if audio), None):
        raise EarmarkError(f"{table} has events in {stray}, which is not in {audio}.")
    if not files or set(named) - set(files):
        if not named:
            raise EarmarkError(f"{table} has no events. To count the hours all the same, pass --audio FOLDER.")
        files = find_audio([folder := os.path.commonpath([path.parent for path in named])])
        log.warning("Hours are those of all the audio in %s. If other audio was searched, pass --audio.", folder)
    return list(dict.fromkeys([*files, *named]))


def _checks(root: Path) -> list[Clip]:
    """Labels saved by `earmark label` for this folder, one above it, or any below."""
    files = {*map(labels_file, [root, *root.parents]), *root.rglob(labels_file(root).name)}
    return [clip for file in sorted(files) if file.is_file() for clip in read_labels(file).clips]


def _relabelled(events: Sequence[Clip], checks: Sequence[Clip]) -> list[Clip]:
    """Detections that were rejected as one class and given another count as that."""
    candidates = [Clip(c.path, name, start=c.start, end=c.end) for c in checks if c.absent for name in c.labels]
    rejected = [Clip(c.path, c.absent, start=c.start, end=c.end) for c in checks if c.absent for _ in c.labels]
    pairs = zip(candidates, verdicts(rejected, events), verdicts(candidates, events), strict=True)
    return [clip for clip, was_detected, is_listed in pairs if was_detected and not is_listed]


def _by_hour(site: str, clock: datetime | None, start: float, end: float) -> Iterator[tuple[Slot, float]]:
    if clock is None:
        yield (site, "", None), end - start
        return
    now, last = clock + timedelta(seconds=start), clock + timedelta(seconds=end)
    while now < last:
        until = min(now.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1), last)
        yield (site, now.date().isoformat(), now.hour), (until - now).total_seconds()
        now = until


def _cut_out(events: Sequence[Clip], root: Path, folder: Path, overwrite: bool) -> None:
    spans = [
        Clip(Path(e.place[0]), e.label, start=max(e.start - _AROUND_SECONDS, 0), end=(e.end or 0) + _AROUND_SECONDS)
        for e in sorted(events, key=lambda event: (event.path, event.start))
    ]
    for sound in track(sounds_of(Corpus(root, spans), None) if spans else [], "Cutting", len(spans)):
        clip = sound.clip
        name = f"{'_'.join(clip.path.relative_to(root).with_suffix('').parts)}_{clip.start:.3f}-{clip.end:.3f}.wav"
        file = folder / (re.sub(r'[<>:"/\\|?*]', "_", clip.label).strip(". ") or "_") / name
        check_output(file, overwrite=overwrite)
        write_output(file, wav_bytes(sound.read(), sound.rate))
