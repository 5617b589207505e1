"""Choosing the rate and window that suit a corpus, and cutting its long recordings."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.audio.decode import open_audio
from earmark.audio.windows import window_starts
from earmark.data.clips import Corpus
from earmark.data.files import AudioFile, each_file, require_some
from earmark.data.sounds import Sound

# Few lengths to choose from, so that adding a clip seldom changes the choice and empties the embedding cache.
_WINDOWS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0)
_USUAL_WINDOW = 5.0
_RECORDING_WINDOWS = 4  # an unlabelled sound longer than this many windows is a recording of many things


@dataclass(frozen=True)
class Header:
    """`seconds` is what the file claims."""

    rate: int
    seconds: float


def read_headers(corpus: Corpus) -> dict[Path, Header]:
    def header(path: Path) -> Header:
        with open_audio(path) as source:
            return Header(source.rate, source.claimed_seconds)

    headers = dict(each_file(corpus, header, "Reading headers"))
    require_some(headers, corpus)
    return headers


def median_rate(headers: Mapping[Path, Header] | Mapping[Path, AudioFile], highest: int) -> int:
    return min(statistics.median_high(header.rate for header in headers.values()), highest)


def choose_seconds(sounds: Sequence[Sound]) -> float:
    """The shortest window that holds 95% of the clips, recordings aside."""
    longest = max((sound.seconds for sound in sounds if sound.clip.label), default=_USUAL_WINDOW)
    lengths = [sound.seconds for sound in sounds if sound.seconds <= _RECORDING_WINDOWS * longest]
    wanted = np.quantile(lengths, 0.95) * 0.98 if lengths else _USUAL_WINDOW
    return next((seconds for seconds in _WINDOWS if seconds >= wanted), _WINDOWS[-1])


def cut_recordings(sounds: Sequence[Sound], window: int) -> list[Sound]:
    """Replace each long unlabelled recording by its windows, less those that are mostly labelled already."""
    labelled = defaultdict(list)
    for sound in sounds:
        if sound.clip.label:
            labelled[sound.digest].append((sound.offset, sound.offset + sound.length))
    clips = []
    for sound in sounds:
        if sound.clip.label or sound.length <= _RECORDING_WINDOWS * window:
            clips.append(sound)
            continue
        begins, ends = np.array(labelled[sound.digest], dtype=np.int64).reshape(-1, 2).T - sound.offset
        for start in window_starts(sound.length, window):
            shared = np.minimum(ends, start + window) - np.maximum(begins, start)
            if not (2 * shared > np.minimum(ends - begins, window)).any():
                clips.append(sound.part(start, window))
    return clips
