"""Reading text, and writing files so that a kill never leaves half of one."""

import codecs
import hashlib
import json
import os
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import platformdirs

from earmark.errors import EarmarkError
from earmark.limits import MAX_KEY_PARTS, MAX_TABLE_BYTES, MAX_TOML_BYTES

PathLike = str | os.PathLike[str]
CACHE_FIX = "Set EARMARK_CACHE to a folder that you can write to, with room to spare."
# tomllib's time and memory grow with the square of a dotted key's parts.
_DEEP_KEY = re.compile(rf"""(?:\. *+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+') *+){{{MAX_KEY_PARTS}}}""")


def cache_folder(*parts: str) -> Path:
    """A folder of the cache, which `EARMARK_CACHE` moves."""
    folder = Path(os.environ.get("EARMARK_CACHE") or platformdirs.user_cache_dir("earmark"), *parts).expanduser()
    with writing(folder, CACHE_FIX):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "surrogateescape"), error.end


codecs.register_error("earmark-1252", _as_windows_1252)


def decoded(content: bytes) -> str:
    """UTF-8, or UTF-16 with its mark. A byte that is not UTF-8, from Excel or in a file's name, is Windows-1252."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig", "earmark-1252")


def read_text(path: Path, limit: int = MAX_TABLE_BYTES) -> str:
    if not path.is_file():
        raise EarmarkError(f"{path} is a folder. Name a file in it." if path.is_dir() else f"{path}: no such file.")
    if path.stat().st_size > limit:
        raise EarmarkError(f"{path} is larger than the limit of {limit // 2**20} MiB.")
    text = decoded(path.read_bytes()).rstrip("\0")
    if 10 * text.count("\0") > len(text):
        raise EarmarkError(f"{path} is not text. Save it as UTF-8.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    if _DEEP_KEY.search(text := read_text(path, MAX_TOML_BYTES)):
        raise EarmarkError(f"{path} has a key nested deeper than the limit of {MAX_KEY_PARTS} parts.")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EarmarkError(f"{path} is not valid TOML: {error}") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def fingerprint(*values: object) -> str:
    """A short name that changes whenever any of the values does."""
    return content_digest(json.dumps(values, sort_keys=True, default=str).encode())


@contextmanager
def writing(path: Path, fix: str = "") -> Iterator[None]:
    """Say which file a full disk or a read-only folder stopped."""
    try:
        yield
    except OSError as error:
        raise EarmarkError(f"Cannot write {path}: {error.strerror or error}. {fix}".strip()) from error


@contextmanager
def replacing(path: Path, *, durable: bool = True, fix: str = "") -> Iterator[BinaryIO]:
    """Write beside `path`, then take its place in one step. `durable` also outlasts a power cut."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    with writing(path, fix):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(encoded(content) if isinstance(content, str) else content)


def encoded(text: str) -> bytes:
    """UTF-8 that keeps the bytes of file names which are not."""
    return text.encode(errors="surrogateescape")


@contextmanager
def exclusive(path: Path, *, beside: bool = False) -> Iterator[None]:
    """Refuse at once if another run is writing `path`. A killed run holds no lock.

    The lock is in the cache, or else `beside` the file, where runs with other caches see it too.
    """
    file = path.with_name(f".{path.name}.lock") if beside else cache_folder("locks") / fingerprint(path.resolve())
    with writing(file, "" if beside else CACHE_FIX):
        try:
            lock = filelock.FileLock(file).acquire(blocking=False)
        except filelock.Timeout:
            raise EarmarkError(f"Another earmark run is writing {path}. Wait for it, or choose another name.") from None
    with lock:
        yield
