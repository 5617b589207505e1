"""Tables that are written as their rows come, and that lose no earlier results to a kill."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from earmark.files import PathLike, encoded, exclusive, writing
from earmark.outputs import check_output, is_own, path_in_table, remember
from earmark.progress import log
from earmark.tables import format_rows

_EDITED_AFTER = 5  # seconds


@dataclass
class Results:
    """`size` counts the bytes of whole rows. The file `progress` is touched with each."""

    file: TextIO | None
    separator: str
    path: Path | None = None
    progress: Path | None = None
    rows: int = 0
    size: int = 0

    def spelt(self, recording: Path | None) -> str:
        return path_in_table(recording, self.path) if recording and self.path else str(recording or "")

    def write(self, *rows: Sequence[object]) -> None:
        if self.file and rows:
            self.put(format_rows(rows, self.separator))
        self.rows += len(rows)

    def put(self, text: str) -> None:
        print(text, end="", file=self.file, flush=True)
        self.size += len(encoded(text))
        if self.progress:
            os.utime(self.progress)


@contextmanager
def open_results(
    out: PathLike | TextIO | None,
    header: Sequence[str],
    separator: str = ",",
    *,
    inputs: Sequence[Path],
    overwrite: bool,
) -> Iterator[Results]:
    top = format_rows([header], separator) if header else ""
    if not isinstance(out, str | os.PathLike):
        if out:
            out.write(top)
        yield Results(out, separator)
        return
    files = _Files(Path(os.path.realpath(out)))
    with exclusive(files.out), writing(Path(out)):
        files.claim(inputs, overwrite=overwrite)
        results = Results(None, separator, Path(out), files.progress)
        try:
            with files.out.open("w", encoding="utf-8", errors="surrogateescape", newline="") as results.file:
                results.put(top)
                yield results
                os.fsync(results.file.fileno())
        except BaseException:
            if results.rows:
                files.pause(results.size)
            else:
                files.give_up()
            raise
        files.close(inputs)


class _Files:
    """The results, the sign that they are unfinished, and the earlier results, which are kept aside until then."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.progress, self._earlier = (out.with_name(f"{out.name}.{ending}") for ending in ("progress", "replaced"))
        self._were_unfinished = False

    def claim(self, inputs: Sequence[Path], *, overwrite: bool) -> None:
        size, unfinished = self.out.stat().st_size if self.out.exists() else 0, self.progress.exists()
        # Results far newer than their last row were edited after the kill.
        is_edited = bool(unfinished and size and not is_own(self.out) and self._lag() > _EDITED_AFTER)
        check_output(self.out, inputs, overwrite=overwrite or (unfinished and not is_edited))
        self.out.parent.mkdir(parents=True, exist_ok=True)
        self._were_unfinished = unfinished and bool(size) and not self._earlier.exists()
        self.progress.touch()
        if size and not (unfinished and self._earlier.exists()):
            self.out.replace(self._earlier)

    def pause(self, size: int) -> None:
        os.truncate(self.out, size)  # a full disk leaves half a row
        os.utime(self.progress)
        if self._earlier.exists():
            log.warning("Until this job is finished, the earlier results are in %s.", self._earlier)

    def give_up(self) -> None:
        self.out.unlink(missing_ok=True)
        if self._earlier.exists():
            self._earlier.replace(self.out)
        if not self._were_unfinished:
            self.progress.unlink()

    def close(self, inputs: Sequence[Path]) -> None:
        remember(self.out, inputs)
        self._earlier.unlink(missing_ok=True)
        self.progress.unlink()

    def _lag(self) -> float:
        return self.out.stat().st_mtime - self.progress.stat().st_mtime
