"""`earmark search`."""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from earmark.data.clips import Clip, Corpus
from earmark.data.files import audio_files
from earmark.data.reader import Data, read_corpus
from earmark.data.readers.objects import is_path
from earmark.data.sounds import sounds_of
from earmark.data.windowing import median_rate
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.hardware import pick_device
from earmark.jobs import Workers
from earmark.labelling.index import SoundIndex, Stretch
from earmark.learners.fitting import seeded
from earmark.learners.recipe_files import resolve
from earmark.limits import MAX_SUGGESTIONS
from earmark.model.detector import running_mean
from earmark.outputs import check_output, path_in_table
from earmark.progress import track
from earmark.records import Records
from earmark.tables import write_table

Example = PathLike | tuple[PathLike, float, float]
"""A file, "FILE:START-END" in seconds or as m:ss, or (file, start, end)."""
_TIME = r"(?:\d+:){0,2}\d*\.?\d+"
_SPAN = re.compile(rf"(.+?):({_TIME})-({_TIME})")
_CONTEXT = ((18, 1.0), (74, 1.0))  # frames of the index that are averaged, and their say beside the sound's own
_STRETCHES_IN_A_TASK = 16
_LONGEST, _APART = 64, 32  # frames in a match, and between matches


@dataclass(frozen=True)
class Match:
    path: Path
    start: float
    end: float
    score: float


def search(
    data: Data,
    like: Example | Sequence[Example],
    count: int,
    out: PathLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    jobs: int = 1,
    ray: str | None = None,
    overwrite: bool = False,
) -> Records[Match]:
    """The `count` places in DATA that sound most like the examples, best first. It needs no model."""
    if not 1 <= count <= MAX_SUGGESTIONS:
        raise EarmarkError(f"The count must be from 1 to {MAX_SUGGESTIONS}, not {count}.")
    is_one = is_path(like) or (isinstance(like, tuple) and len(like) == 3 and not is_path(like[1]))
    examples, corpus = [_as_clip(each) for each in ([like] if is_one else like)], read_corpus(data)  # type: ignore[union-attr]
    if not examples:
        raise EarmarkError("A search needs an example.")
    if out is not None:
        check_output(Path(out), [*corpus.files, *(clip.path for clip in examples)], overwrite=overwrite)
    workers = Workers(device, jobs, ray)
    matches = most_like(open_index(corpus, None, settings, "auto" if ray else device), examples, count, workers=workers)
    if out is not None:
        rows = ([path_in_table(m.path, Path(out)), m.start, m.end, f"{m.score:.4f}"] for m in matches)
        write_table(Path(out), [["path", "start", "end", "score"], *rows])
    corpus.skipped.report()
    return matches


def open_index(corpus: Corpus, recipe: PathLike | None, settings: Mapping[str, Any] | None, device: str) -> SoundIndex:
    chosen = resolve(recipe, {**(settings or {}), "task": "events"})
    whole = corpus.having(map(Clip, dict.fromkeys(clip.path for clip in corpus.clips)))
    files = audio_files(whole)
    with seeded(0, where := pick_device(device)):
        return SoundIndex(sounds_of(whole, chosen.rate or median_rate(files, chosen.max_rate), files), chosen, where)


def most_like(
    index: SoundIndex, examples: Sequence[Clip], count: int, known: Sequence[Clip] = (), workers: Workers | None = None
) -> Records[Match]:
    """Places that overlap an example, or a clip that is `known`, are left out."""
    queries, seconds = zip(*(_query(index, clip) for clip in examples), strict=True)
    length = min(sorted(seconds)[len(seconds) // 2], _LONGEST * index.step_seconds)
    taken: dict[Path, list[Clip]] = {}
    for clip in (*examples, *known):
        taken.setdefault(clip.path.resolve(), []).append(clip)
    job, stretches = _Matching(index, F.normalize(torch.stack(queries).mean(0)), length, taken, count), index.stretches
    if not workers or workers.is_alone:
        found = track(job.each(stretches), "Searching", len(stretches))
    else:
        tasks = [
            stretches[first : first + _STRETCHES_IN_A_TASK] for first in range(0, len(stretches), _STRETCHES_IN_A_TASK)
        ]
        found = track(workers.in_order(job, tasks), "Searching", len(tasks))
    return Records(_best(count, found))


def _best(count: int, found: Iterable[list[Match]]) -> list[Match]:
    return heapq.nlargest(count, chain.from_iterable(found), key=lambda match: match.score)


@dataclass(frozen=True)
class _Matching:
    """Matches of `length` seconds."""

    index: SoundIndex
    query: Tensor
    length: float
    taken: dict[Path, list[Clip]]
    count: int

    def __call__(self, stretches: Sequence[Stretch], device: str) -> list[Match]:
        self.index.device = pick_device(device)
        return _best(self.count, self.each(stretches))

    def each(self, stretches: Sequence[Stretch]) -> Iterator[list[Match]]:
        for frames, stretch in zip(self.index.frames(stretches), stretches, strict=True):
            yield list(self._peaks(frames, stretch))

    def _peaks(self, frames: Tensor, stretch: Stretch) -> Iterator[Match]:
        sound, length, step = stretch.sound, self.length, self.index.step_seconds
        scores, apart = _likeness(frames, self.query, width := round(length / step)), max(width, _APART)
        centres = sound.clip.start + (torch.arange(len(scores), dtype=torch.float64) + 0.5) * step
        for clip in self.taken.get(sound.clip.path.resolve(), []):
            scores[(centres + length / 2 > clip.start) & (centres - length / 2 < (clip.end or torch.inf))] = -torch.inf
        is_peak = (scores == F.max_pool1d(scores[None], 2 * apart + 1, 1, apart)[0]) & scores.isfinite()
        is_peak &= (centres >= stretch.first) & (centres < stretch.last)
        for centre, score in zip(centres[is_peak].tolist(), scores[is_peak].tolist(), strict=True):
            start = max(min(centre - length / 2, sound.file.seconds - length), 0)
            yield Match(sound.clip.path, round(start, 3), round(min(start + length, sound.file.seconds), 3), score)


def _surroundings(frames: Tensor) -> list[Tensor]:
    return [F.normalize(running_mean(frames[None], width)[0]) for width, _ in _CONTEXT]


def _likeness(frames: Tensor, query: Tensor, width: int) -> Tensor:
    """A mean of cosines: of the sound itself, and of what surrounds it."""
    says = torch.tensor([1.0, *(say for _, say in _CONTEXT)])
    own = F.normalize(running_mean(frames[None], width)[0])
    return torch.einsum("sfv,sv,s->f", torch.stack([own, *_surroundings(frames)]), query, says / says.sum())


def _query(index: SoundIndex, example: Clip) -> tuple[Tensor, float]:
    """Its unit vectors at each scale, and its length."""
    [sound] = sounds_of(Corpus(example.path, [example]), index.grid.rate)
    whole = sounds_of(Corpus(example.path, [Clip(example.path)]), index.grid.rate, {example.path: sound.file})
    start, end = example.start, example.start + sound.seconds
    own = [each for each in index.stretches_of(whole) if each.first < end and start < each.last]
    parts, moments, step = [], [], index.step_seconds
    for part, stretch in zip(index.frames(own), own, strict=True):
        at = stretch.sound.clip.start + torch.arange(len(part)) * step
        parts.append(part[kept := (at + step > stretch.first) & (at < stretch.last)])
        moments.append(at[kept])
    frames, times = torch.cat(parts), torch.cat(moments)
    # Frames count by how much of them is in the example, and by how far they are from the usual sound.
    weights = ((times + step).clamp_max(end) - times.clamp_min(start)).relu() * frames.square().sum(1)
    return F.normalize(torch.stack([weights @ each for each in (frames, *_surroundings(frames))])), sound.seconds


def _as_clip(example: Any) -> Clip:
    if not is_path(example):
        path, start, end = example
    elif not Path(example).exists() and (found := _SPAN.fullmatch(str(example))):
        path, start, end = found[1], _seconds(found[2]), _seconds(found[3])
    else:
        return Clip(Path(example))
    if not 0 <= start < end:
        raise EarmarkError(f"The example in {path} must start at 0 s or later and end after it starts.")
    return Clip(Path(path), start=start, end=end)


def _seconds(text: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
