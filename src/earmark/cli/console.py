"""Results on standard output; notes and progress on standard error."""

import dataclasses
import io
import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from earmark.progress import log, showing

_SECONDS_BETWEEN_LINES = 10


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up each time, since a progress bar redirects it


@contextmanager
def reporting() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with showing(_bar if sys.stderr.isatty() else _lines):
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _bar(items: Iterable[Any], what: str, total: int) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total or None, description=what)


def _lines(items: Iterable[Any], what: str, total: int) -> Iterator[Any]:
    """For a log file: a line now and then."""
    start = said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - said >= _SECONDS_BETWEEN_LINES and done < total:
            print(f"{what}: {done}/{total}, {duration((now - start) * (total / done - 1))} remaining", file=sys.stderr)
            said = now


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned and never cut short, so that it can be searched and pasted."""
    from rich.cells import cell_len

    lines = [list(header), *([f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        print(line[0] + gaps[0], *(gap + cell for cell, gap in zip(line[1:], gaps[1:], strict=True)), sep="  ")
    print()


def print_json(result: Any) -> None:
    shown = {field.name: getattr(result, field.name) for field in dataclasses.fields(result) if field.repr}
    print(json.dumps(shown, indent=2, default=dataclasses.asdict))
