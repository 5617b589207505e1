"""Results that are written as they come, and that a killed job takes up again."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from earmark.errors import EarmarkError
from earmark.files import PathLike, encoded, exclusive, fingerprint, writing
from earmark.model.classifier import Classifier
from earmark.progress import count, log
from earmark.tables import format_rows


@dataclass
class Results:
    """`done` counts finished sounds and `rows` their rows, earlier runs' included."""

    file: TextIO | None
    separator: str
    journal: TextIO | None = None
    done: int = 0
    rows: int = 0

    def write(self, row: Sequence[object]) -> None:
        if self.file:
            print(format_rows([row], self.separator), end="", file=self.file, flush=True)
        self.rows += 1

    def finish(self) -> None:
        """The current sound has all its rows: note the file's size in the journal."""
        self.done += 1
        if self.journal and self.file:
            print(json.dumps([self.done, self.rows, self.file.tell()]), file=self.journal, flush=True)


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
    out, name = Path(out), job()
    if out.exists() and not out.is_file():
        raise EarmarkError(f"{out} is not a regular file. Name a file to write.")
    journal = out.with_name(f"{out.name}.progress")
    with exclusive(out), writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        mark = _last_mark(journal, name, out.stat().st_size) if out.exists() else None
        if mark:
            log.info("Resuming after %s.", count(mark[0], "file"))
            os.truncate(out, mark[2])  # takes back the rows of a sound that was not finished
        elif out.exists() and out.stat().st_size and not (overwrite or journal.exists() or _starts_with(out, top)):
            raise EarmarkError(f"{out} exists and may hold your own work. Choose another name, or pass --overwrite.")
        with (
            journal.open("w") as notes,
            out.open("a" if mark else "w", encoding="utf-8", errors="surrogateescape", newline="") as file,
        ):
            print(name, json.dumps(mark), sep="\n", file=notes, flush=True)
            file.write("" if mark else top)
            yield Results(file, separator, notes, *(mark or [])[:2])
            file.flush()
            os.fsync(file.fileno())
        journal.unlink()


def _starts_with(path: Path, top: str) -> bool:
    with path.open("rb") as file:
        return bool(top) and file.read(len(top)) == encoded(top)


def _last_mark(journal: Path, job: str, size: int) -> list[int] | None:
    """The last whole line of this job's journal that the results file bears out."""
    name, *lines = journal.read_text(errors="replace").split("\n") if journal.exists() else [""]
    marks = [json.loads(line) for line in lines[:-1] if line.startswith("[")] if name == job else []
    return next((mark for mark in reversed(marks) if mark[2] <= size), None)
