"""Results that are written as they come, and that a killed job takes up again."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from earmark.errors import EarmarkError
from earmark.files import PathLike, encoded, exclusive, fingerprint, write_file, writing
from earmark.model.base import Model
from earmark.outputs import check_output, is_own, path_in_table, remember
from earmark.progress import count, log
from earmark.tables import format_rows

_EDITED_AFTER = 5  # seconds


@dataclass
class Results:
    """`done` counts finished sounds and `seconds` their length, `rows` the rows and `size` their bytes, in all runs."""

    file: TextIO | None
    separator: str
    path: Path | None = None
    journal: TextIO | None = None
    done: int = 0
    rows: int = 0
    size: int = 0
    seconds: float = 0.0

    def spelt(self, recording: Path | None) -> str:
        return path_in_table(recording, self.path) if recording and self.path else str(recording or "")

    def write(self, *rows: Sequence[object]) -> None:
        self.put(format_rows(rows, self.separator))
        self.rows += len(rows)

    def put(self, text: str) -> None:
        if self.file:
            print(text, end="", file=self.file, flush=True)
            self.size += len(encoded(text))
            if self.journal:
                os.utime(self.journal.name)

    def finish(self, seconds: float = 0) -> None:
        """The current sound has all its rows: note the file's size in the journal."""
        self.done, self.seconds = self.done + 1, self.seconds + seconds
        if self.journal:
            print(json.dumps([self.done, self.rows, self.size, self.seconds]), file=self.journal, flush=True)


def job_name(model: Model, paths: Sequence[Path], *options: object) -> str:
    """Changes with the model, the options, and any of the files."""
    stats = [(path.stat().st_size, path.stat().st_mtime_ns) if os.path.exists(path) else None for path in paths]
    weights = [float(value.sum()) for value in model.network.state_dict().values()]
    return fingerprint(model.classes, model.record.recipe, model.record.assessment, weights, paths, stats, options)


@contextmanager
def open_results(
    out: PathLike | TextIO | None,
    job: Callable[[], str],
    header: Sequence[str],
    separator: str = ",",
    *,
    inputs: Sequence[Path],
    overwrite: bool,
) -> Iterator[Results]:
    """Resume `job` if it was writing `out`."""
    top = format_rows([header], separator) if header else ""
    if not isinstance(out, str | os.PathLike):
        if out:
            out.write(top)
        yield Results(out, separator)
        return
    files = _Files(Path(os.path.realpath(out)))
    with exclusive(files.out), writing(Path(out)):
        results = Results(None, separator, Path(out), None, *files.claim(job(), inputs, overwrite=overwrite))
        try:
            with files.journal.open("a") as results.journal, files.appending(results.size) as results.file:
                results.put("" if results.size else top)
                yield results
                os.fsync(results.file.fileno())
        except BaseException as error:
            if results.rows or (results.done and not isinstance(error, EarmarkError)):
                files.pause(results.size)
            else:
                files.give_up()
            raise
        files.close(inputs)


class _Files:
    """The results, their journal, and the earlier results, which are kept aside until the job is finished."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.journal, self._earlier = (out.with_name(f"{out.name}.{ending}") for ending in ("progress", "replaced"))

    def claim(self, job: str, inputs: Sequence[Path], *, overwrite: bool) -> list[Any]:
        """The journal's mark to resume from, or nothing."""
        size, unfinished = self.out.stat().st_size if self.out.exists() else 0, self.journal.exists()
        # The journal is touched with every row, so results far newer than it were edited after the kill.
        is_edited = bool(unfinished and size and not is_own(self.out) and self._lag() > _EDITED_AFTER)
        check_output(self.out, inputs, overwrite=overwrite or (unfinished and not is_edited))
        mark = _last_mark(self.journal, job, size) if unfinished and not is_edited else []
        if mark:
            log.info("Resuming after %s.", count(mark[0], "file"))
        write_file(self.journal, f"{job}\n{json.dumps(mark or None)}\n")
        if size and not mark and not (unfinished and self._earlier.exists()):
            self.out.replace(self._earlier)
        return mark

    def appending(self, size: int) -> TextIO:
        """Takes back the rows of a sound that was not finished."""
        file = self.out.open("a", encoding="utf-8", errors="surrogateescape", newline="")
        file.truncate(size)
        return file

    def pause(self, size: int) -> None:
        os.truncate(self.out, size)  # a full disk leaves half a row
        os.utime(self.journal)
        if self._earlier.exists():
            log.warning("Until this job is finished, the earlier results are in %s.", self._earlier)

    def give_up(self) -> None:
        self.out.unlink(missing_ok=True)
        if self._earlier.exists():
            self._earlier.replace(self.out)
        self.journal.unlink()

    def close(self, inputs: Sequence[Path]) -> None:
        remember(self.out, inputs)
        self._earlier.unlink(missing_ok=True)
        self.journal.unlink()

    def _lag(self) -> float:
        return self.out.stat().st_mtime - self.journal.stat().st_mtime


def _last_mark(journal: Path, job: str, size: int) -> list[Any]:
    """The last whole line of this job's journal that the results file bears out."""
    name, *lines = journal.read_text(errors="replace").split("\n")
    marks = [json.loads(line) for line in lines[:-1] if line.startswith("[")] if name == job else []
    return next((mark for mark in reversed(marks) if mark[2] <= size), [])
