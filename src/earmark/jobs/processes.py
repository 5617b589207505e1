"""A local process for each slot. One that dies takes no other with it."""

import multiprocessing
import os
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

import torch

from earmark.jobs.base import TRIES, Job, Lost, R, T, packed, start_worker, unpacked

_held: list[bytes] = []


def in_processes(job: Job[T, R], items: Sequence[T], devices: Sequence[str]) -> Iterator[tuple[int, R | Lost]]:
    """The slots share the threads."""
    content, threads = packed(job), max(torch.get_num_threads() // len(devices), 1)

    def worker() -> ProcessPoolExecutor:
        made = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (threads,))
        made.submit(_hold, content)  # not given to `_start`, which would make each worker wait for the one before
        return made

    waiting, tries, workers = deque(range(len(items))), Counter[int](), [worker() for _ in devices]
    busy: dict[Future[R], tuple[int, int]] = {}

    def start_next(slot: int) -> None:
        if waiting:
            try:
                future = workers[slot].submit(_work, items[waiting[0]], devices[slot])
            except BrokenExecutor as error:  # it died while it was idle
                (future := Future()).set_exception(error)
            busy[future] = waiting.popleft(), slot

    try:
        for slot in range(len(devices)):
            start_next(slot)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                (at, slot), error = busy.pop(future), future.exception()
                if died := isinstance(error, BrokenExecutor):  # killed, as for want of memory
                    workers[slot], tries[at] = worker(), tries[at] + 1
                    waiting.extendleft([at] if tries[at] < TRIES else [])
                start_next(slot)
                if not died:
                    yield at, future.result()
                elif error and tries[at] == TRIES:
                    yield at, Lost(error)
    finally:
        for each in workers:
            each.shutdown(wait=False, cancel_futures=True)


def _start(threads: int) -> None:
    """A worker ends with its parent, even a killed one: it would otherwise keep its device for ever."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    start_worker(threads)
    threading.Thread(target=follow_parent, daemon=True).start()


def _hold(job: bytes) -> None:
    _held[:] = [job]


def _work(item: Any, device: str) -> Any:
    return unpacked(_held[0])(item, device)
