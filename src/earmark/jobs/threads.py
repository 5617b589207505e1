"""Batches side by side, on a thread each. Small operations gain more from that than from sharing out each one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

_MOST_THREADS = 16


def in_threads[T, R](job: Callable[[T], R], items: Iterable[T], device: torch.device) -> Iterator[R]:
    """Results in order. This thread goes on making items, a few ahead."""
    usual = torch.get_num_threads()
    if usual == 1 or device.type != "cpu":
        yield from map(job, items)
        return
    threads, waiting = min(usual, _MOST_THREADS), deque[Future[R]]()
    pool = ThreadPoolExecutor(threads, initializer=_keep_to, initargs=(usual // threads,))
    try:
        for item in items:
            waiting.append(pool.submit(job, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(usual)  # the number that new threads start with


def _keep_to(threads: int) -> None:
    torch.get_num_threads()  # or the thread's first operation would set the number again
    torch.set_num_threads(threads)
