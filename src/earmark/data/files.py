"""What is known of each audio file. It is decoded once to learn that, and then only as its samples are needed."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.audio.decode import Samples, Source, convert, open_audio
from earmark.data.clips import Corpus
from earmark.errors import AudioError, EarmarkError
from earmark.files import file_digest, fingerprint
from earmark.progress import track
from earmark.store import Store

CHUNK, _CHUNKS_A_PASS = 2**21, 32
_HELD_BYTES = 2**29
_RUN_IN_SECONDS = 0.1  # for the resampler to settle
_SETTLED_NS = 2 * 10**9  # a file's times show a change only once they are older than the clock's tick
_EXACT_SEEKING = ("pcm_", "flac", "alac", "mp3", "aac", "vorbis", "opus")


@dataclass(frozen=True, slots=True)
class AudioFile:
    """`samples` were counted by decoding. It `seeks` if its own times bear that count out."""

    path: Path
    digest: str
    rate: int
    channels: int
    samples: int
    seeks: bool

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    def length(self, rate: int) -> int:
        return max((2 * self.samples * rate + self.rate) // (2 * self.rate), 1)

    def chunk(self, number: int, rate: int, channel: int) -> Samples:
        """Samples `number` x CHUNK onwards, at `rate`. The latest chunks are held in memory."""
        with _DECODING[hash((self.digest, number * self.seeks)) % len(_DECODING)]:  # so that only one thread decodes it
            held = _HELD.get((self.digest, rate, channel, number))
            return self._decoded(number, rate, channel) if held is None else held

    def _decoded(self, number: int, rate: int, channel: int) -> Samples:
        """A file that cannot seek is decoded from its start, so many chunks are taken from each pass."""
        start = number * CHUNK
        end = min(start + CHUNK * (1 if self.seeks else _CHUNKS_A_PASS), self.length(rate))
        # Decoding begins at a whole second, where samples of the two rates coincide.
        second = max(int(start / rate - _RUN_IN_SECONDS), 0) if self.seeks else 0
        parts, at = [], second * rate
        with open_audio(self.path, channel, second * self.rate) as source:
            for block in convert(self.path, source.blocks, self.rate, rate):
                parts += [block[max(start - at, 0) :]] if at + len(block) > start else []
                if (at := at + len(block)) >= end:
                    break
        samples = np.concatenate([*parts, np.zeros(max(end - at, 0), np.float32)])[: end - start]
        for later in range(1, -(-len(samples) // CHUNK)):
            _HELD.put((self.digest, rate, channel, number + later), samples[later * CHUNK :][:CHUNK].copy())
        return _HELD.put((self.digest, rate, channel, number), samples[:CHUNK].copy())


class _Recent:
    def __init__(self) -> None:
        self._arrays: OrderedDict[object, Samples] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, key: object) -> Samples | None:
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
            return self._arrays.get(key)

    def put(self, key: object, samples: Samples) -> Samples:
        with self._lock:
            if key not in self._arrays:
                self._arrays[key], self._bytes = samples, self._bytes + samples.nbytes
            while self._bytes > _HELD_BYTES:
                self._bytes -= self._arrays.popitem(last=False)[1].nbytes
        return samples

    def clear(self) -> None:
        with self._lock:
            self._arrays, self._bytes = OrderedDict(), 0


_HELD, _DECODING = _Recent(), [threading.Lock() for _ in range(64)]
forget_samples = _HELD.clear


class Facts(Store):
    """What has been learnt of files, for as long as they do not change."""

    def __init__(self) -> None:
        super().__init__("facts", "files-1")

    def known(self, path: Path) -> AudioFile | None:
        for facts in self.get([stamp(path)]).values():
            rate, channels, samples, seeks = facts[3:].tolist()
            return AudioFile(path, facts[:3].tobytes().decode(), rate, channels, samples, bool(seeks))
        return None

    def counting(self, path: Path, digest: str, source: Source, learnt: list[AudioFile]) -> Iterator[Samples]:
        """The source's blocks. Once they are all read, the file's facts are kept, and added to `learnt`."""
        before, samples = stamp(path), 0
        for block in source.blocks:
            samples += len(block)
            yield block
        seeks = abs(source.claimed_seconds - samples / source.rate) < 0.1 and source.codec.startswith(_EXACT_SEEKING)
        learnt.append(AudioFile(path, digest, source.rate, source.channels, samples, seeks))
        if before and samples:
            facts = [*np.frombuffer(digest.encode(), np.int64), source.rate, source.channels, samples, seeks]
            self.put(before, np.array(facts, np.int64))


def audio_files(corpus: Corpus) -> dict[Path, AudioFile]:
    """Every usable file of a corpus. Bad ones are named and left out, of the result and of `corpus`."""
    with Facts() as facts:
        files = dict(each_file(corpus, lambda path: facts.known(path) or _examined(path, facts), "Reading"))
    require_some(files, corpus)
    return files


def stamp(path: Path) -> str:
    """A name that changes whenever the file does, or a blank if that cannot be promised."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    is_settled = time.time_ns() - max(stat.st_mtime_ns, stat.st_ctime_ns) > _SETTLED_NS
    return fingerprint(path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if is_settled else ""


def _examined(path: Path, facts: Facts) -> AudioFile:
    with open_audio(path) as source:
        digest, first, samples, learnt = file_digest(path), [], 0, list[AudioFile]()
        for block in convert(path, facts.counting(path, digest, source, learnt), source.rate, source.rate):
            samples += len(block)
            first += [block] if samples <= CHUNK else []
    if samples <= CHUNK:
        _HELD.put((digest, source.rate, 0, 0), np.concatenate(first))
    return learnt[0]


def each_file[T](corpus: Corpus, job: Callable[[Path], T], what: str) -> Iterator[tuple[Path, T]]:
    """Run `job` on every file in parallel. Bad files are named and left out, of the result and of `corpus`."""

    def attempt(path: Path) -> T | AudioError:
        try:
            return job(path)
        except AudioError as problem:
            return problem
        except OSError as error:
            return AudioError(f"{path}: {error.strerror}")

    paths, bad = list(dict.fromkeys(clip.path for clip in corpus.clips)), set()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 16))
    try:
        for path, result in zip(paths, track(pool.map(attempt, paths), what, len(paths)), strict=True):
            if isinstance(result, AudioError):
                corpus.skipped.add(result)
                bad.add(path)
            else:
                yield path, result
    finally:
        pool.shutdown(cancel_futures=True)
    corpus.clips = [clip for clip in corpus.clips if clip.path not in bad]


def require_some(usable: Iterable[object], corpus: Corpus) -> None:
    if not any(True for _ in usable):
        hint = " A table's paths start from its own folder." if str(corpus.skipped[0]).endswith("no such file") else ""
        raise EarmarkError(f"No usable audio in {corpus.source}. The first problem: {corpus.skipped[0]}.{hint}")
