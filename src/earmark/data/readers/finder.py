"""Finding the recordings that a table means, though they or the table have moved or came from another system."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

from earmark.data.folders import is_audio, walk
from earmark.errors import EarmarkError
from earmark.files import decoded


class Finder:
    """Looks among the recordings below `root`, and lists them only if a path does not lead straight to its file."""

    def __init__(self, root: Path, files: Sequence[Path] | None = None) -> None:
        self._root, self._files = root, files

    def beside(self, table: Path) -> Path | None:
        """The recording that a table is named after: `dawn.txt` and `dawn.Table.1.selections.txt` are `dawn.wav`'s."""
        parts = table.name.split(".")
        for kept in range(len(parts) - 1, 0, -1):
            if candidates := self._by_name.get(_key(".".join(parts[:kept]))):
                return _likeliest(table, table.parent / table.name, candidates)
        return None

    def named(self, table: Path, cells: Iterable[str]) -> dict[str, Path]:
        """The file for each cell. One that is nowhere gets the path as written, to be named as missing."""
        written = {cell: table.parent / _spelling(table.parent, cell) for cell in dict.fromkeys(cells)}
        found = {cell: path for cell, path in written.items() if os.path.exists(path)}
        in_use = {path.parent for path in found.values()}
        claims = defaultdict(list)
        for cell, path in written.items():
            if cell not in found and (candidates := self._moved(cell, path, in_use)):
                claims[_likeliest(table, path, candidates)].append(cell)
        for file, rivals in claims.items():
            # One name at two sites: the file is that of the path which says most about it, or else of neither.
            fits = {cell: _shared_tail(written[cell], file) for cell in rivals}
            best = [cell for cell in rivals if fits[cell] == max(fits.values())]
            if len({written[cell].parent for cell in best}) == 1:
                found |= dict.fromkeys(best, file)
        return written | found

    def _moved(self, cell: str, path: Path, in_use: set[Path]) -> list[Path]:
        candidates, depth = self._by_name.get(_key(path.name), []), len(PurePosixPath(cell.replace("\\", "/")).parts)
        if exact := [file for file in candidates if _shared_tail(path, file) >= depth]:
            return exact
        # If its folder is still there the file was deleted, and a namesake elsewhere is another recording.
        return [] if os.path.isdir(path.parent) else [file for file in candidates if file.parent not in in_use]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in filter(is_audio, walk(self._root) if self._files is None else self._files):
            index[_key(path.name)].append(path)
            index[_key(path.stem)].append(path)
        return index


def _likeliest(table: Path, wanted: Path, candidates: list[Path]) -> Path:
    """The candidate whose folders end most like `wanted`'s, and of those the one nearest the table."""
    here = table.absolute().parent.parts

    def fit(file: Path) -> tuple[int, int, bool]:
        folder = file.absolute().parent.parts
        return _shared_tail(wanted, file), _alike(here, folder), folder == here

    best = [file for file in candidates if fit(file) == max(map(fit, candidates))]
    if len({file.with_suffix("") for file in best}) > 1:
        raise EarmarkError(f"{table} could mean {best[0]} or {best[1]}. Give the path, or put it beside its recording.")
    return best[0]


def _shared_tail(wanted: Path, file: Path) -> int:
    """One for the name, and one for each folder above it that is the same."""
    return 1 + _alike(wanted.absolute().parent.parts[::-1], file.absolute().parent.parts[::-1])


def _alike(names: Sequence[str], others: Sequence[str]) -> int:
    """How many are the same before the first that differs."""
    return len(list(takewhile(lambda pair: _key(pair[0]) == _key(pair[1]), zip(names, others, strict=False))))


def _spelling(folder: Path, cell: str) -> str:
    return cell if os.path.exists(folder / cell) else cell.replace("\\", "/")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", decoded(os.fsencode(name))).casefold()
