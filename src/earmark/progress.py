"""How the library reports: notes go to the `earmark` logger, counts to whoever asked for them."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from earmark.errors import EarmarkError

log = logging.getLogger("earmark")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]
_display: ContextVar[Display | None] = ContextVar("display", default=None)


def track[T](items: Iterable[T], what: str, total: int) -> Iterator[T]:
    """Pass `items` through the progress display, if one is set."""
    show = _display.get()
    yield from show(items, what, total) if show else items


@contextmanager
def showing(show: Display | None) -> Iterator[None]:
    token = _display.set(show)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def quietly(level: int) -> Iterator[None]:
    """For work inside a larger job: no progress of its own, and no notes below `level`."""
    before = log.level
    log.setLevel(max(level, log.getEffectiveLevel()))
    try:
        with showing(None):
            yield
    finally:
        log.setLevel(before)


@contextmanager
def timing(stage: str) -> Iterator[list[float]]:
    """In place of a display, collect the seconds that each item of one stage takes."""
    seconds: list[float] = []

    def timed(items: Iterable[Any], what: str, total: int) -> Iterator[Any]:
        for item in items:
            start = time.perf_counter()
            yield item
            if what == stage:
                seconds.append(time.perf_counter() - start)

    with showing(timed):
        yield seconds


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


class Skipped(list[str]):
    """The files a job could not use: each is named when met, and counted at the end."""

    def add(self, problem: Exception) -> None:
        self.append(str(problem))
        log.warning("Skipped %s", problem)

    def report(self, out_of: int | None = None) -> None:
        """A job that could use none of its `out_of` files has failed."""
        if self and len(self) == out_of:
            raise EarmarkError(f"No usable audio. The first problem: {self[0]}.")
        if self:
            log.warning("Skipped %s in all.", count(len(self), "bad file"))
