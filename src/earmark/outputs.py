"""The one rule for writing results.

An input is never replaced. Anything else is replaced only if earmark wrote it and nobody has changed it, or if the
user says so. The cache remembers what earmark wrote, by content; with that lost, earmark asks before replacing.
"""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.files import CACHE_FIX, cache_folder, file_digest, write_file, writing

_HEAD = 16
_MEDIA_MARKS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"ID3", b"FORM")


def check_output(path: Path, inputs: Iterable[Path] = (), *, overwrite: bool) -> None:
    """Refuse, before any long work, to write where something would be lost."""
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise EarmarkError(f"{path} is not a regular file. Name a file to write.")
    if any(os.path.exists(each) and path.samefile(each) for each in inputs):
        raise EarmarkError(f"{path} is one of this command's inputs, which are never replaced. Choose another name.")
    if not path.stat().st_size or is_own(path):
        return
    with path.open("rb") as file:
        if file.read(_HEAD).startswith(_MEDIA_MARKS):
            raise EarmarkError(f"{path} is a recording, which is never replaced. Choose another name.")
    if not overwrite:
        raise EarmarkError(f"{path} exists and may hold your own work. Choose another name, or pass --overwrite.")


def write_output(path: Path, content: str | bytes) -> None:
    write_file(path, content)
    remember(path)


def remember(path: Path, made_from: Sequence[Path] = ()) -> None:
    with writing(receipt := _receipt(path), CACHE_FIX):
        receipt.write_text(json.dumps([os.path.abspath(each) for each in made_from]) if made_from else "")


def made_from(path: Path) -> list[Path]:
    """The recordings behind a table of results, those with no row included, if that is remembered."""
    text = _receipt(path).read_text() if is_own(path) else ""
    return list(map(Path, json.loads(text or "[]")))


def is_own(path: Path) -> bool:
    """Whether a file is just as earmark wrote it."""
    return _receipt(path).exists()


def _receipt(path: Path) -> Path:
    return cache_folder("written") / file_digest(path)


def path_in_table(path: Path, table: Path) -> str:
    """A path that leads to the file both from the table's folder and from the working one."""
    return str(path if table.absolute().parent.resolve() == Path.cwd().resolve() else path.absolute())
