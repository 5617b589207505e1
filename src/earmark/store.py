"""Arrays in the cache, by key.

They lie in shards that never change: each appears by one rename, under a name of its own. So any number of runs, on
any number of machines, can share a store with no lock, and a shard may be evicted at any moment.
"""

import contextlib
import json
import math
import os
import threading
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from earmark.eviction import make_room
from earmark.files import CACHE_FIX, cache_folder, replacing

Array = NDArray[Any]
_SHARD_BYTES, _SHARD_SECONDS = 2**24, 10
_SMALL_BYTES, _MOST_SMALL = 2**20, 32


class Store:
    def __init__(self, kind: str, name: str) -> None:
        self._folder = cache_folder(kind, name)
        self._shards: dict[str, Path] = {}
        self._pending: dict[str, Array] = {}
        self._pending_bytes, self._saved_at, self._lock = 0, time.monotonic(), threading.RLock()
        self._small: list[Path] = []
        for shard in sorted(self._folder.glob("*.safetensors")):
            with _opened(shard) as file, contextlib.suppress(OSError):
                self._shards |= dict.fromkeys(file.keys() if file else (), shard)
                self._small += [shard] if shard.stat().st_size < _SMALL_BYTES else []

    def __contains__(self, key: str) -> bool:
        return key in self._pending or key in self._shards

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.save()

    def get(self, keys: Iterable[str]) -> dict[str, Array]:
        """Those of the arrays that are there."""
        found, by_shard = {}, dict[Path, list[str]]()
        for key in keys:
            if (array := self._pending.get(key)) is not None:
                found[key] = array
            elif key in self._shards:
                by_shard.setdefault(self._shards[key], []).append(key)
        for shard, own in by_shard.items():
            with _opened(shard) as file:
                found |= {key: file.get_tensor(key) for key in own} if file else {}
            with contextlib.suppress(OSError):
                os.utime(shard)
        return found

    def arrays(self, keys: Iterable[str]) -> dict[str, list[Array]]:
        """What is there of those that were `packed`."""
        return {key: arrays for key, content in self.get(keys).items() if (arrays := unpacked(content))}

    def put(self, key: str, array: Array) -> None:
        with self._lock:
            self._pending[key] = np.ascontiguousarray(array)
            self._pending_bytes += array.nbytes
            if self._pending_bytes > _SHARD_BYTES or time.monotonic() - self._saved_at > _SHARD_SECONDS:
                self.save()

    def save(self) -> None:
        with self._lock:
            if self._pending:
                self._write()
            self._pending, self._pending_bytes, self._saved_at = {}, 0, time.monotonic()

    def _write(self) -> None:
        """Many short runs would leave many small shards, so now and then one takes the others in."""
        joined, arrays = self._small if len(self._small) > _MOST_SMALL else [], dict(self._pending)
        for old in joined:
            with _opened(old) as file:
                arrays = ({key: file.get_tensor(key) for key in file.keys()} if file else {}) | arrays  # noqa: SIM118
        shard = self._folder / f"{uuid.uuid4().hex}.safetensors"
        with replacing(shard, durable=False, fix=CACHE_FIX) as file:
            size = file.write(safetensors.numpy.save(arrays))
        self._shards |= dict.fromkeys(arrays, shard)
        for old in joined:
            with contextlib.suppress(OSError):
                old.unlink()
        self._small = [] if joined else self._small
        make_room(size)


def packed(arrays: Sequence[Array]) -> Array:
    """Arrays as one of bytes. Like bytes of all values lie together, where a Huffman code finds what they share."""
    packer = zlib.compressobj(memLevel=5, strategy=zlib.Z_HUFFMAN_ONLY)
    parts = [json.dumps([(array.dtype.str, array.shape) for array in arrays]).encode() + b"\n"]
    parts += [array.ravel().view(np.uint8).reshape(-1, array.itemsize).T.tobytes() for array in arrays]
    return np.frombuffer(b"".join([*map(packer.compress, parts), packer.flush()]), np.uint8)


def unpacked(content: Array) -> list[Array] | None:
    """None if it is damaged, as after a power cut."""
    try:
        header, _, body = zlib.decompress(content.data).partition(b"\n")
    except zlib.error:
        return None
    arrays, rest = [], np.frombuffer(body, np.uint8)
    for kind, shape in json.loads(header):
        size = np.dtype(kind).itemsize
        own, rest = np.split(rest, [size * math.prod(shape)])
        arrays.append(own.reshape(size, -1).T.copy().view(kind).reshape(shape))
    return arrays


@contextlib.contextmanager
def _opened(shard: Path) -> Iterator[Any]:
    """None for a shard that was evicted, or that a power cut left unfinished."""
    try:
        file = safetensors.safe_open(shard, "np")
    except (OSError, safetensors.SafetensorError):
        file = contextlib.nullcontext()  # type: ignore[assignment]
    with file as opened:
        yield opened
