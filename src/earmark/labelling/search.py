"""`earmark search`."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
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
from earmark.labelling.index import SoundIndex
from earmark.learners.fitting import seeded
from earmark.learners.recipe_files import resolve
from earmark.limits import MAX_SUGGESTIONS
from earmark.model.detector import running_mean
from earmark.outputs import check_output, path_in_table
from earmark.records import Records
from earmark.tables import write_table

Example = PathLike | tuple[PathLike, float, float]
"""A file, "FILE:START-END" in seconds or as m:ss, or (file, start, end)."""
_TIME = r"(?:\d+:){0,2}\d*\.?\d+"
_SPAN = re.compile(rf"(.+?):({_TIME})-({_TIME})")
_CONTEXT = ((18, 1.0), (74, 1.0))  # frames of the index that are averaged, and their say beside the sound's own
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
    matches = most_like(open_index(corpus, None, settings, device), examples, count)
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
        return SoundIndex(
            sounds_of(whole, chosen.rate or median_rate(files, chosen.max_rate), files), corpus.source, chosen, where
        )


def most_like(index: SoundIndex, examples: Sequence[Clip], count: int, known: Sequence[Clip] = ()) -> Records[Match]:
    """Places that overlap an example, or a clip that is `known`, are left out."""
    queries, seconds = zip(*(_query(index, clip) for clip in examples), strict=True)
    length = min(sorted(seconds)[len(seconds) // 2], _LONGEST * index.step_seconds)
    query, width = F.normalize(torch.stack(queries).mean(0)), round(length / index.step_seconds)
    taken: dict[Path, list[Clip]] = {}
    for clip in (*examples, *known):
        taken.setdefault(clip.path.resolve(), []).append(clip)

    def peaks() -> Iterator[Match]:
        for piece, frames in zip(index.pieces, index.frames(index.pieces), strict=True):
            scores, sound = _likeness(frames, query, width), piece.sound
            centres = sound.clip.start + (torch.arange(len(scores), dtype=torch.float64) + 0.5) * index.step_seconds
            for clip in taken.get(sound.clip.path.resolve(), []):
                scores[
                    (centres + length / 2 > clip.start) & (centres - length / 2 < (clip.end or torch.inf))
                ] = -torch.inf
            apart = max(width, _APART)
            is_peak = (scores == F.max_pool1d(scores[None], 2 * apart + 1, 1, apart)[0]) & scores.isfinite()
            for centre, score in zip(centres[is_peak].tolist(), scores[is_peak].tolist(), strict=True):
                start = max(min(centre - length / 2, sound.file.seconds - length), 0)
                yield Match(sound.clip.path, round(start, 3), round(min(start + length, sound.file.seconds), 3), score)

    return Records(heapq.nlargest(count, peaks(), key=lambda match: match.score))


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
    pieces = [p for p in index.pieces_of(whole) if p.sound.clip.start < end and start < (p.sound.clip.end or 0)]
    frames, step = torch.cat(list(index.frames(pieces))), index.step_seconds
    times = pieces[0].sound.clip.start + torch.arange(len(frames)) * step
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
