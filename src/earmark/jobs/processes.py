"""A local process for each slot. One that dies takes no other with it."""

import contextlib
import multiprocessing
import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

import torch

from earmark.jobs.base import TRIES, Job, Lost, packed, start_worker, unpacked

_held: list[bytes] = []


class Processes(contextlib.AbstractContextManager["Processes"]):
    """Each starts when it is first needed, and stays for the next map. They share the threads."""

    def __init__(self, devices: Sequence[str]) -> None:
        self.devices, self._started = devices, dict[int, ProcessPoolExecutor]()

    def __exit__(self, *_: object) -> None:
        for each in self._started.values():
            each.shutdown(wait=False, cancel_futures=True)

    def submit[R](self, slot: int, call: Callable[..., R], *given: Any) -> Future[R]:
        if slot not in self._started:
            threads = max(torch.get_num_threads() // len(self.devices), 1)
            self._started[slot] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (threads,))
        try:
            return self._started[slot].submit(call, *given)
        except BrokenExecutor as error:  # it died while it was idle
            (failed := Future[R]()).set_exception(error)
            return failed

    def map[T, R](self, job: Job[T, R], items: Sequence[T]) -> Iterator[tuple[int, R | Lost]]:
        content, told = packed(job), set[int]()
        waiting, tries = deque(range(len(items))), Counter[int]()
        busy: dict[Future[R], tuple[int, int]] = {}

        def start_next(slot: int) -> None:
            if waiting:
                at, news = waiting.popleft(), None if slot in told else content
                busy[self.submit(slot, _work, news, items[at], self.devices[slot])] = at, slot
                told.add(slot)

        for slot in range(len(self.devices)):
            start_next(slot)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                (at, slot), error = busy.pop(future), future.exception()
                if died := isinstance(error, BrokenExecutor):  # killed, as for want of memory
                    del self._started[slot]
                    told.remove(slot)
                    tries[at] += 1
                    waiting.extendleft([at] if tries[at] < TRIES else [])
                start_next(slot)
                if not died:
                    yield at, future.result()
                elif error and tries[at] == TRIES:
                    yield at, Lost(error)


def _start(threads: int) -> None:
    """A worker ends with its parent, even a killed one: it would otherwise keep its device for ever."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    start_worker(threads)
    threading.Thread(target=follow_parent, daemon=True).start()


def _work(job: bytes | None, item: Any, device: str) -> Any:
    """The job comes only with a worker's first item."""
    _held[:] = [job] if job else _held
    return unpacked(_held[0])(item, device)
