"""`earmark cache`, and keeping the cache within its limit. Whatever is evicted is made again when it is next needed."""

import contextlib
import math
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.files import cache_folder

_KINDS = ("embeddings", "results", "facts", "arrays", "audio")
_KEPT_LONGEST = ("results", "facts")  # they are small, and a long job would push them out with its embeddings
_DEFAULT_GB = 10
_IN_USE_SECONDS = {"arrays": 24 * 3600}  # sound that came from Python has no other file, so a running job needs it
_DRAFT_SECONDS = 3600
_OWN_NAME = re.compile(r"\.?[0-9a-f]{24,32}\.(safetensors|audio|draft|f32|sqlite|onnx)$")
_unchecked = math.inf


@dataclass(frozen=True)
class CacheUse:
    folder: Path
    limit_bytes: int
    bytes_by_kind: dict[str, int]


def cache(*, clear: bool = False) -> CacheUse:
    """What the cache holds, after emptying it if `clear`. That is safe beside running jobs."""
    if clear:
        trim(0)
    sizes = {kind: sum(stat.st_size for _, stat in _entries(kind)) for kind in _KINDS}
    return CacheUse(cache_folder(), _limit(), {kind: size for kind, size in sizes.items() if size})


def make_room(written: int) -> None:
    """Looking through a full cache takes a moment, so a process does it at first, and then for each hundredth."""
    global _unchecked
    _unchecked += written
    if _unchecked >= _limit() / 100:
        _unchecked = 0
        trim()


def trim(limit: int | None = None) -> None:
    """Delete what has gone unused for longest, until the rest fits."""
    entries = [(stat.st_mtime, stat.st_size, kind, path) for kind in _KINDS for path, stat in _entries(kind)]
    excess = sum(size for _, size, _, _ in entries) - (_limit() if limit is None else limit)
    for used, size, kind, path in sorted(entries, key=lambda entry: (entry[2] in _KEPT_LONGEST, entry[0])):
        needed_for = _DRAFT_SECONDS if path.suffix == ".draft" else _IN_USE_SECONDS.get(kind, 0)
        if excess > 0 and time.time() - used >= needed_for:
            with contextlib.suppress(OSError):  # another run took it first, or Windows holds it open
                path.unlink()
            excess -= size


def _limit() -> int:
    text = os.environ.get("EARMARK_CACHE_GB") or str(_DEFAULT_GB)
    try:
        return int(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise EarmarkError(f"EARMARK_CACHE_GB is a number of gigabytes, not {text!r}.") from None


def _entries(kind: str) -> list[tuple[Path, os.stat_result]]:
    """Only files that earmark named, in case the cache was pointed at a folder of the user's."""
    found = []
    for path in (cache_folder() / kind).rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            if _OWN_NAME.match(path.name) and path.is_file():
                found.append((path, path.stat()))
    return found
