"""Finding the audio in untidy folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from earmark.audio.decode import SUFFIXES
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.limits import MAX_FOLDER_DEPTH
from earmark.progress import log

_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir"}


def walk(folder: Path) -> list[Path]:
    """Every visible file below `folder`, in a fixed order. Links are followed, and no folder is entered twice."""
    seen = {folder.resolve()}

    def below(parent: Path, depth: int) -> Iterator[Path]:
        if depth > MAX_FOLDER_DEPTH:
            raise EarmarkError(f"{folder} is nested deeper than the limit of {MAX_FOLDER_DEPTH} folders.")
        try:
            names = sorted(name for name in os.listdir(parent) if name[0] != "." and name not in _SYSTEM_FOLDERS)
        except OSError as error:
            log.warning("Skipped the folder %s: %s", parent, error.strerror)
            return
        inner = []
        # Real folders are claimed before links, so a link to a sibling cannot lend its name to the sibling's clips.
        for path in sorted((parent / name for name in names), key=os.path.islink):
            if not os.path.isdir(path):
                yield path
            elif (real := path.resolve()) not in seen and not parent.resolve().is_relative_to(real):
                seen.add(real)
                inner.append(path)
        for path in inner:
            yield from below(path, depth + 1)

    return sorted(below(folder, 0))


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_audio(places: Iterable[PathLike]) -> list[Path]:
    """The files named, and the audio in the folders named, each once."""
    paths = [Path(place) for place in places]
    found = [file for path in paths for file in (filter(is_audio, walk(path)) if path.is_dir() else [path])]
    if not any(map(os.path.exists, found)):
        missing = [path for path in paths if not os.path.exists(path)]
        raise EarmarkError(f"{missing[0]}: no such file or folder.") if missing else no_audio(*paths)
    return list(dict.fromkeys(found))


def no_audio(*places: Path) -> EarmarkError:
    return EarmarkError(f"No audio in {', '.join(map(str, places))}. Looked for {' '.join(sorted(SUFFIXES))}.")
