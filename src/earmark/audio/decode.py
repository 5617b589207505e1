"""Any audio file as a stream of mono float32 blocks."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.errors import AudioError
from earmark.limits import MAX_CHANNELS, MAX_RATE, MIN_RATE

Samples = NDArray[np.float32]

_SOUNDFILE = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3"}
_SOUNDFILE |= {".aif", ".aiff", ".aifc", ".au", ".caf"}
_PYAV = {".m4a", ".m4b", ".aac", ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".mka", ".webm", ".avi", ".wma", ".wmv"}
SUFFIXES = _SOUNDFILE | _PYAV
# Containers only: a playlist named as audio would otherwise make FFmpeg open other files or hosts.
_PYAV_OPTIONS = {"format_whitelist": "mov,aac,matroska,avi,asf,mp3,wav,ogg,flac", "protocol_whitelist": "file"}
_BLOCK_VALUES, _LEAST_FRAMES = 2**19, 4096
_LOUDEST = 1e15  # squares of larger samples overflow float32


@dataclass(frozen=True)
class Source:
    """An open file. Its length is known only once `blocks` ends: `claimed_seconds` is just the header's word."""

    rate: int
    channels: int
    claimed_seconds: float
    blocks: Iterator[Samples]


@contextmanager
def open_audio(path: Path) -> Iterator[Source]:
    if not path.is_file():
        raise AudioError(f"{path}: no such file")
    if not path.stat().st_size:
        raise AudioError(f"{path}: the file is empty")
    with (_open_pyav if path.suffix.lower() in _PYAV else _open_soundfile)(path) as source:
        check_format(path, source.rate, source.channels)
        yield source


def check_format(name: object, rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"{name}: its rate of {rate} Hz is outside the limits of {MIN_RATE} to {MAX_RATE} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: it has {channels} channels, and the limit is {MAX_CHANNELS}")


def stream(path: Path, rate: int) -> Iterator[Samples]:
    """The file's samples at `rate`, a block at a time. Raises `AudioError` if they are missing or not finite."""
    with open_audio(path) as source:
        yield from convert(path, source.blocks, source.rate, rate)


def read(path: Path, rate: int) -> Samples:
    return np.concatenate(list(stream(path, rate)))


def convert(name: object, blocks: Iterable[Samples], old_rate: int, rate: int) -> Iterator[Samples]:
    """Check mono blocks and resample them."""
    import soxr

    resampler = soxr.ResampleStream(old_rate, rate, 1, dtype="float32") if old_rate != rate else None
    total = 0
    for block in blocks:
        if not np.abs(block).max(initial=0) < _LOUDEST:
            raise AudioError(f"{name}: it holds samples that are not finite")
        block = resampler.resample_chunk(block) if resampler else block
        total += len(block)
        yield block
    tail = resampler.resample_chunk(np.zeros(0, np.float32), last=True) if resampler else np.zeros(0, np.float32)
    if not total + len(tail):
        raise AudioError(f"{name}: it holds no samples")
    yield tail


def downmix(frames: Samples) -> Samples:
    """The mean of the channels of a (frames, channels) array."""
    channels = frames.shape[1]
    return frames[:, 0] if channels == 1 else np.einsum("fc->f", frames) / np.float32(channels)


@contextmanager
def _open_soundfile(path: Path) -> Iterator[Source]:
    import soundfile

    class Forward(soundfile.SoundFile):
        def seekable(self) -> bool:
            """soundfile seeks after each read of a seekable file, which restarts the MP3 decoder with a click."""
            return False

    def blocks(file: Forward) -> Iterator[Samples]:
        # libsndfile zeroes what it cannot fill, which for a short clip and a whole block is most of the work.
        left, most = file.frames, _BLOCK_VALUES // file.channels
        while len(frames := file.read(min(max(left, _LEAST_FRAMES), most), dtype="float32", always_2d=True)):
            left -= len(frames)
            yield downmix(frames)

    try:
        with Forward(str(path) if os.name == "nt" else os.fsencode(path)) as file:
            yield Source(file.samplerate, file.channels, file.frames / file.samplerate, blocks(file))
    except soundfile.LibsndfileError as error:
        raise AudioError(f"{path}: cannot be decoded ({error.error_string.strip(' .')})") from None


@contextmanager
def _open_pyav(path: Path) -> Iterator[Source]:
    import av

    def blocks(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[Samples]:
        # Keeping the layout leaves the downmix to us: FFmpeg's is 1.41 times the mean.
        to_float = av.AudioResampler(format="fltp", rate=rate, frame_size=2**15)
        for frame in chain(frames, [None]):
            for part in to_float.resample(frame):
                yield np.asarray(part.to_ndarray().mean(axis=0), np.float32)

    try:
        with av.open(f"file:{path.absolute()}", container_options=_PYAV_OPTIONS) as file:
            if not file.streams.audio or file.streams.audio[0].codec_context is None:
                raise AudioError(f"{path}: it has no sound track")
            track = file.streams.audio[0]
            rate, channels = track.codec_context.sample_rate, track.codec_context.channels
            yield Source(rate, channels, (file.duration or 0) / av.time_base, blocks(file.decode(track), rate))
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(f"{path}: cannot be decoded ({getattr(error, 'strerror', error)})") from None
