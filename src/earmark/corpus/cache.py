"""Decode once: mono float32 files in the cache, named by the content they came from.

An edited file has a new name, and an entry appears only when whole, so interrupted and simultaneous runs are safe.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from earmark.audio.decode import Samples, stream
from earmark.corpus.clips import Clip, Corpus
from earmark.errors import AudioError, EarmarkError
from earmark.files import CACHE_FIX, cache_folder, file_digest, replacing
from earmark.progress import track

T = TypeVar("T")
_BYTES = 4
_BLOCK = 2**20


@dataclass(frozen=True, slots=True)
class Sound:
    """A clip's decoded samples: `length` of them from `offset` in a cache file."""

    clip: Clip
    digest: str
    file: Path
    rate: int
    offset: int
    length: int

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    @property
    def key(self) -> str:
        """Equal for the same part of the same bytes, whatever the file is called."""
        return f"{self.digest}:{self.clip.start}-{self.clip.end}" if self.clip.is_span else self.digest

    def read(self, start: int = 0, length: int | None = None) -> Samples:
        length = self.length - start if length is None else min(length, self.length - start)
        return np.fromfile(self.file, np.float32, length, offset=(self.offset + start) * _BYTES)

    def blocks(self) -> Iterator[Samples]:
        return (self.read(start, _BLOCK) for start in range(0, self.length, _BLOCK))

    def part(self, start: int, length: int) -> "Sound":
        """A stretch of this sound as a clip of its own, in the group of its recording."""
        first = self.offset + start
        begins, ends = round(first / self.rate, 6), round((first + length) / self.rate, 6)
        clip = replace(self.clip, start=begins, end=ends, group=self.clip.group or str(self.clip.path))
        return replace(self, clip=clip, offset=first, length=length)

    def labelled(self, label: str) -> "Sound":
        return replace(self, clip=replace(self.clip, label=label))


def each_file(corpus: Corpus, job: Callable[[Path], T], what: str) -> dict[Path, T]:
    """Run `job` on every file in parallel. Bad files are named and left out, of the result and of `corpus`."""

    def attempt(path: Path) -> T | AudioError:
        try:
            return job(path)
        except AudioError as problem:
            return problem
        except OSError as error:
            return AudioError(f"{path}: {error.strerror}")

    paths = list(dict.fromkeys(clip.path for clip in corpus.clips))
    results = {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 16))
    try:
        for path, result in zip(paths, track(pool.map(attempt, paths), what, len(paths)), strict=True):
            if isinstance(result, AudioError):
                corpus.skipped.add(result)
            else:
                results[path] = result
    finally:
        pool.shutdown(cancel_futures=True)
    corpus.clips = [clip for clip in corpus.clips if clip.path in results]
    return results


def decode(corpus: Corpus, rate: int) -> list[Sound]:
    """Every usable clip at `rate`, decoding only what the cache lacks."""
    folder = cache_folder("audio", str(rate))

    def cached(path: Path) -> tuple[str, Path, int]:
        if not path.is_file():
            raise AudioError(f"{path}: no such file")
        digest = file_digest(path)
        file = folder / f"{digest}.f32"
        if not (file.exists() and file.stat().st_size):  # a power cut can leave an empty entry
            _store(stream(path, rate), file)
        return digest, file, file.stat().st_size // _BYTES

    files = each_file(corpus, cached, "Decoding")
    sounds = []
    for clip in corpus.clips:
        digest, file, length = files[clip.path]
        first = round(clip.start * rate)
        last = length if clip.end is None else min(round(clip.end * rate), length)
        if last > first:
            sounds.append(Sound(clip, digest, file, rate, first, last - first))
        else:
            corpus.skipped.add(AudioError(f"{clip}: the recording ends at {length / rate:g} s"))
    require_some(sounds, corpus)
    return sounds


def require_some(usable: Iterable[object], corpus: Corpus) -> None:
    if not any(True for _ in usable):
        hint = " A table's paths start from its own folder." if str(corpus.skipped[0]).endswith("no such file") else ""
        raise EarmarkError(f"No usable audio in {corpus.source}. The first problem: {corpus.skipped[0]}.{hint}")


def _store(blocks: Iterable[Samples], file: Path) -> None:
    with replacing(file, durable=False, fix=CACHE_FIX) as out:
        for block in blocks:
            out.write(block.tobytes())
