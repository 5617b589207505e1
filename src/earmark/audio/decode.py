"""Any audio file as a stream of mono float32 blocks. FFmpeg's probing says what a file is, whatever its name."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from earmark.audio.riff import outruns_its_header
from earmark.errors import AudioError
from earmark.limits import MAX_CHANNELS, MAX_RATE, MIN_RATE
from earmark.progress import log

if TYPE_CHECKING:
    import av

Samples = NDArray[np.float32]

SUFFIXES = {
    ".wav",
    ".wave",
    ".bwf",
    ".rf64",
    ".w64",
    ".flac",
    ".ogg",
    ".oga",
    ".opus",
    ".mp3",
    ".aif",
    ".aiff",
    ".aifc",
}
SUFFIXES |= {".au", ".caf", ".m4a", ".m4b", ".aac", ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".mka", ".webm", ".avi"}
SUFFIXES |= {".wma", ".wmv"}
ALL_CHANNELS, STANDARD_INPUT = 0, Path("-")
# Containers only: a playlist named as audio would otherwise make FFmpeg open other files or hosts.
_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,au,caf,flac,ogg,mp3,aac,mov,matroska,avi,asf",
    "protocol_whitelist": "file",
}
BLOCK = 2**16
_LOUDEST = 1e15  # squares of larger samples overflow float32
_OPPOSED = -0.3  # the correlation below which a channel is taken to be wired the other way round


@dataclass(frozen=True)
class Source:
    """An open file. Its length is known only once `blocks` ends: `claimed_seconds` is just the header's word."""

    rate: int
    channels: int
    claimed_seconds: float
    blocks: Iterator[Samples]
    codec: str


@contextmanager
def open_audio(path: Path, channel: int = ALL_CHANNELS, first: int = 0) -> Iterator[Source]:
    """`channel` counts from 1, and the path `-` is standard input. Blocks begin at the file's sample `first`."""
    import av

    try:
        with _container(path) as file:
            if not file.streams.audio or file.streams.audio[0].codec_context is None:
                raise AudioError(f"{path}: it has no sound track")
            track = file.streams.audio[0]
            rate, channels = track.codec_context.sample_rate, track.codec_context.channels
            check_format(path, rate, channels)
            if channel > channels:
                raise AudioError(f"{path}: it has no channel {channel}")
            frames, at = _sought(path, track, first) if first > rate else (_frames(path, track), 0)
            blocks = _after(_as_floats(frames, rate), first - at)
            mono = downmixed(block[channel - 1 : channel] if channel else block for block in blocks)
            yield Source(rate, channels, (file.duration or 0) / av.time_base, mono, track.codec_context.name)
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(f"{path}: cannot be decoded ({getattr(error, 'strerror', error)})") from None


def _container(path: Path) -> "av.container.InputContainer":
    import av

    if path == STANDARD_INPUT:
        with warnings.catch_warnings(action="ignore"):  # that only a WAV has a length to ignore
            live = {"protocol_whitelist": "pipe", "ignore_length": "1", "probesize": "8192"}
            return av.open("pipe:0", container_options=_OPTIONS | live)
    if not path.is_file():
        raise AudioError(f"{path}: no such file")
    if not path.stat().st_size:
        raise AudioError(f"{path}: the file is empty")
    options = _OPTIONS | ({"ignore_length": "1"} if outruns_its_header(path) else {})
    return av.open(f"file:{path.absolute()}", container_options=options)


def _sought(path: Path, track: "av.AudioStream", first: int) -> tuple[Iterator["av.AudioFrame"], int]:
    """Frames from a little before sample `first`, so that the decoder has settled, and the sample they begin at."""
    assert track.time_base
    rate = track.codec_context.sample_rate
    origin, samples_a_tick = track.start_time or 0, track.time_base * rate
    track.container.seek(origin + int((first - rate // 2) / samples_a_tick), stream=track)  # type: ignore[attr-defined]
    frames = _frames(path, track)
    for frame in frames:
        if frame.pts is not None and (at := round((frame.pts - origin) * samples_a_tick)) <= first:
            return chain([frame], frames), at
        break
    raise ValueError("it cannot be read from the middle")


def _after(blocks: Iterable[Samples], skipped: int) -> Iterator[Samples]:
    for block in blocks:
        if skipped < block.shape[1]:
            yield block[:, max(skipped, 0) :]
        skipped -= block.shape[1]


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


def true_seconds(path: Path) -> float:
    with open_audio(path) as source:
        return sum(map(len, source.blocks)) / source.rate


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


def downmixed(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """The mean of each (channels, samples) block. A channel that opposes the loudest is inverted, lest they cancel."""
    products = np.zeros((0, 0))
    for block in blocks:
        if len(block) == 1:
            yield block[0]
            continue
        with np.errstate(all="ignore"):  # `convert` reports samples that are not finite
            centred = block - block.mean(1, keepdims=True)
            products = np.einsum("as,bs->ab", centred, centred) + (products if len(products) == len(block) else 0)
            power = products.diagonal().astype(float)
            opposed = products[power.argmax()] < _OPPOSED * np.sqrt(power * power.max())
            signs = np.where(opposed != opposed[0], -1, 1).astype(np.float32)
            mono = np.einsum("c,cs->s", signs / len(block), block)
        yield mono


def _frames(path: Path, track: "av.AudioStream") -> Iterator["av.AudioFrame"]:
    """Go on past what cannot be decoded: the tags between joined MP3 files, or the last frame of a file cut short."""
    import av

    lost = 0
    for packet in track.container.demux(track):  # type: ignore[attr-defined]
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            lost += 1
    if lost > 1:
        log.warning("%s: %d damaged frames were passed over, so later times may be early.", path, lost)


def _as_floats(frames: Iterable["av.AudioFrame"], rate: int) -> Iterator[Samples]:
    """Blocks (channels, samples) at one rate, though joined files may differ. FFmpeg's downmix is not the mean."""
    import av

    for _, alike in groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name)):
        to_float = av.AudioResampler(format="fltp", rate=rate, frame_size=BLOCK)
        for frame in chain(alike, [None]):
            for part in to_float.resample(frame):
                yield np.asarray(part.to_ndarray(), np.float32)
