"""Results that are written as they come, and that a killed job takes up again."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from earmark.errors import EarmarkError
from earmark.files import PathLike, encoded, exclusive, fingerprint, write_file, writing
from earmark.model.classifier import Classifier
from earmark.progress import count, log
from earmark.tables import format_rows


@dataclass
class Results:
    """`done` counts finished sounds, `rows` the rows and `size` their bytes, earlier runs' included."""

    file: TextIO | None
    separator: str
    journal: TextIO | None = None
    done: int = 0
    rows: int = 0
    size: int = 0

    def write(self, row: Sequence[object]) -> None:
        self.put(format_rows([row], self.separator))
        self.rows += 1

    def put(self, text: str) -> None:
        if self.file:
            print(text, end="", file=self.file, flush=True)
            self.size += len(encoded(text))

    def finish(self) -> None:
        """The current sound has all its rows: note the file's size in the journal."""
        self.done += 1
        if self.journal:
            print(json.dumps([self.done, self.rows, self.size]), file=self.journal, flush=True)


def job_name(model: Classifier, paths: Sequence[Path], *options: object) -> str:
    """Changes with the model, the options, and any of the files."""
    stats = [(path.stat().st_size, path.stat().st_mtime_ns) if os.path.exists(path) else None for path in paths]
    weights = [float(value.sum()) for value in model.network.head.state_dict().values()]
    return fingerprint(model.classes, model.record.recipe, weights, paths, stats, options)


@contextmanager
def open_results(
    out: PathLike | TextIO | None,
    job: Callable[[], str],
    header: Sequence[str],
    separator: str = ",",
    *,
    overwrite: bool,
) -> Iterator[Results]:
    """Resume `job` if it was writing `out`. Earlier results are replaced, and any other file only with `overwrite`."""
    top = format_rows([header], separator) if header else ""
    if not isinstance(out, str | os.PathLike):
        if out:
            out.write(top)
        yield Results(out, separator)
        return
    if os.path.exists(out) and not os.path.isfile(out):
        raise EarmarkError(f"{out} is not a regular file. Name a file to write.")
    files = _Files(Path(os.path.realpath(out)))
    with exclusive(files.out), writing(Path(out)):
        results = Results(None, separator, None, *files.claim(job(), top, overwrite=overwrite))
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
        files.close()


class _Files:
    """The results, their journal, and the earlier results, which are kept aside until the job is finished."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.journal, self._earlier = (out.with_name(f"{out.name}.{ending}") for ending in ("progress", "replaced"))

    def claim(self, job: str, top: str, *, overwrite: bool) -> list[int]:
        """The journal's mark to resume from, or nothing."""
        size, unfinished = self.out.stat().st_size if self.out.exists() else 0, self.journal.exists()
        mark = _last_mark(self.journal, job, size) if unfinished else []
        if mark:
            log.info("Resuming after %s.", count(mark[0], "file"))
        elif size and not (overwrite or unfinished or _starts_with(self.out, top)):
            raise EarmarkError(
                f"{self.out} exists and may hold your own work. Choose another name, or pass --overwrite."
            )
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
        if self._earlier.exists():
            log.warning("Until this job is finished, the earlier results are in %s.", self._earlier)

    def give_up(self) -> None:
        self.out.unlink(missing_ok=True)
        if self._earlier.exists():
            self._earlier.replace(self.out)
        self.journal.unlink()

    def close(self) -> None:
        self._earlier.unlink(missing_ok=True)
        self.journal.unlink()


def _starts_with(path: Path, top: str) -> bool:
    with path.open("rb") as file:
        return bool(top) and file.read(len(top)) == encoded(top)


def _last_mark(journal: Path, job: str, size: int) -> list[int]:
    """The last whole line of this job's journal that the results file bears out."""
    name, *lines = journal.read_text(errors="replace").split("\n")
    marks = [json.loads(line) for line in lines[:-1] if line.startswith("[")] if name == job else []
    return next((mark for mark in reversed(marks) if mark[2] <= size), [])
