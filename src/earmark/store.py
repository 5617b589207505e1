"""Arrays in the cache, by key.

They lie in shards that never change: each appears by one rename, under a name of its own. So any number of runs, on
any number of machines, can share a store with no lock, and a shard may be evicted at any moment.
"""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from earmark.eviction import trim
from earmark.files import CACHE_FIX, cache_folder, replacing

Array = NDArray[Any]
_SHARD_BYTES, _SHARD_SECONDS = 2**25, 20
_READ_AT_ONCE = 1024


class Store:
    def __init__(self, kind: str, name: str) -> None:
        self._folder = cache_folder(kind, name)
        self._shards: dict[str, Path] = {}
        self._pending: dict[str, Array] = {}
        self._pending_bytes, self._saved_at = 0, time.monotonic()
        for shard in sorted(self._folder.glob("*.safetensors")):
            with _opened(shard) as file:
                self._shards |= dict.fromkeys(file.keys() if file else (), shard)

    def __contains__(self, key: str) -> bool:
        return key in self._pending or key in self._shards

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.save()

    def get(self, keys: Iterable[str]) -> dict[str, Array]:
        """Those of the arrays that are there."""
        found, by_shard = {}, dict[Path, list[str]]()
        for key in keys:
            if key in self._pending:
                found[key] = self._pending[key]
            elif key in self._shards:
                by_shard.setdefault(self._shards[key], []).append(key)
        for shard, own in by_shard.items():
            with _opened(shard) as file:
                found |= {key: file.get_tensor(key) for key in own} if file else {}
            with contextlib.suppress(OSError):
                os.utime(shard)
        return found

    def put(self, key: str, array: Array) -> None:
        self._pending[key] = np.ascontiguousarray(array)
        self._pending_bytes += array.nbytes
        if self._pending_bytes > _SHARD_BYTES or time.monotonic() - self._saved_at > _SHARD_SECONDS:
            self.save()

    def each(self, keys: Sequence[str], make: Callable[[list[int]], Iterable[Array]]) -> Iterator[Array]:
        """The array for each key. `make` gives the missing ones, by their places in `keys`."""
        with self:
            places = {key: place for place, key in enumerate(keys) if key not in self}
            for key, array in zip(places, make(list(places.values())) if places else (), strict=True):
                self.put(key, array)
        for start in range(0, len(keys), _READ_AT_ONCE):
            found = self.get(some := keys[start : start + _READ_AT_ONCE])
            if evicted := [place for place, key in enumerate(some, start) if key not in found]:
                found |= dict(zip((keys[place] for place in evicted), make(evicted), strict=True))
            yield from (found[key] for key in some)

    def save(self) -> None:
        if self._pending:
            shard = self._folder / f"{uuid.uuid4().hex}.safetensors"
            with replacing(shard, durable=False, fix=CACHE_FIX) as file:
                file.write(safetensors.numpy.save(self._pending))
            self._shards |= dict.fromkeys(self._pending, shard)
            trim()
        self._pending, self._pending_bytes, self._saved_at = {}, 0, time.monotonic()


@contextlib.contextmanager
def _opened(shard: Path) -> Iterator[Any]:
    """None for a shard that was evicted, or that a power cut left unfinished."""
    try:
        file = safetensors.safe_open(shard, "np")
    except (OSError, safetensors.SafetensorError):
        file = contextlib.nullcontext()  # type: ignore[assignment]
    with file as opened:
        yield opened
