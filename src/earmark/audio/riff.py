"""The chunks of a WAV file, for the two things that FFmpeg does not tell."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_MOST_CHUNKS, _MOST_NOTE_BYTES = 256, 2**16


def outruns_its_header(path: Path) -> bool:
    """Whether the samples go on past their stated size, as when a recorder lost power before updating it."""
    with path.open("rb") as file:
        for name, length in _chunks(file):
            if name == b"data":
                end, after = file.seek(length + length % 2, 1), file.read(8)
                is_chunk = _CHUNK_NAME.match(after) and end + int.from_bytes(after[4:], "little") <= file.seek(0, 2)
                return len(after) == 8 and not is_chunk and not after.startswith((b"ID3", b"TAG"))
    return False


def guano(path: Path) -> dict[str, str]:
    """The GUANO metadata that bat detectors and AudioMoths write."""
    with path.open("rb") as file:
        for name, length in _chunks(file):
            if name == b"guan":
                lines = file.read(min(length, _MOST_NOTE_BYTES)).decode(errors="replace").strip("\0").splitlines()
                return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return {}


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each name and length, with the file at the start of that chunk's content."""
    if file.read(4) == b"RIFF" and file.read(8)[4:] == b"WAVE":
        for _ in range(_MOST_CHUNKS):
            if len(head := file.read(8)) < 8:
                return
            start, length = file.tell(), int.from_bytes(head[4:], "little")
            yield head[:4], length
            file.seek(start + length + length % 2)
