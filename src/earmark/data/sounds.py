"""Clips as samples at one rate, decoded when they are read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.audio.decode import Samples
from earmark.data.clips import Clip, Corpus
from earmark.data.files import CHUNK, AudioFile, audio_files, require_some
from earmark.errors import AudioError


def recording_key(digest: str, channel: int = 0) -> str:
    """Equal for the same channel of the same bytes."""
    return f"{digest}-{channel}"


def window_key(recording: str, first: int, length: int) -> str:
    """Blank for sound that is of no known recording."""
    return recording and f"{recording}:{first}+{length}"


@dataclass(frozen=True, slots=True)
class Sound:
    """A clip's `length` samples at `rate`, from `offset` in its file."""

    clip: Clip
    file: AudioFile
    rate: int
    offset: int
    length: int

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    @property
    def digest(self) -> str:
        return self.file.digest

    @property
    def key(self) -> str:
        """Equal for the same part of the same bytes, whatever the file is called."""
        return f"{self.digest}:{self.clip.start}-{self.clip.end}" if self.clip.is_span else self.digest

    @property
    def recording(self) -> str:
        return recording_key(self.digest, self.clip.channel)

    def window_key(self, start: int, window: int) -> str:
        return window_key(self.recording, self.offset + start, min(self.length - start, window))

    def read(self, start: int = 0, length: int | None = None) -> Samples:
        first = self.offset + start
        last = self.offset + (self.length if length is None else min(start + length, self.length))
        chunks = range(first // CHUNK, (last - 1) // CHUNK + 1)
        parts = ((self.file.chunk(at, self.rate, self.clip.channel), at * CHUNK) for at in chunks)
        return np.concatenate([samples[max(first - at, 0) : last - at] for samples, at in parts])

    def blocks(self) -> Iterator[Samples]:
        return (self.read(start, CHUNK // 8) for start in range(0, self.length, CHUNK // 8))

    def part(self, start: int, length: int) -> "Sound":
        """A stretch of this sound as a clip of its own."""
        first = self.offset + start
        begins, ends = round(first / self.rate, 6), round((first + length) / self.rate, 6)
        return replace(self, clip=replace(self.clip, start=begins, end=ends), offset=first, length=length)

    def labelled(self, label: str) -> "Sound":
        return replace(self, clip=replace(self.clip, label=label))


def sounds_of(corpus: Corpus, rate: int | None, files: Mapping[Path, AudioFile] | None = None) -> list[Sound]:
    """Every usable clip at `rate`, or else at its own."""
    files, sounds = files or audio_files(corpus), []
    for clip in corpus.clips:
        file = files[clip.path]
        own = rate or file.rate
        first, length = round(clip.start * own), file.length(own)
        last = length if clip.end is None else min(round(clip.end * own), length)
        if clip.channel > file.channels:
            corpus.skipped.add(AudioError(f"{clip}: it has no channel {clip.channel}"))
        elif last > first:
            sounds.append(Sound(clip, file, own, first, last - first))
        else:
            corpus.skipped.add(AudioError(f"{clip}: the recording ends at {file.seconds:g} s"))
    require_some(sounds, corpus)
    return sounds
