"""What a job is, and how a worker carries it out."""

import functools
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from earmark.allocator import keep_freed_memory

type Job[T, R] = Callable[[T, str], R]
"""Is given an item and a device. Each worker gets one copy, so a job may keep what it has made ready."""
TRIES = 4


@dataclass(frozen=True)
class Lost:
    """In place of the result of an item whose worker died at every try."""

    error: BaseException


def start_worker(threads: int) -> None:
    keep_freed_memory()
    torch.set_num_threads(threads)


def packed(job: Job[Any, Any]) -> bytes:
    """Plain bytes: torch would otherwise pass weights through shared memory, of which containers have little."""
    return pickle.dumps(job)


@functools.lru_cache(1)
def unpacked(job: bytes) -> Job[Any, Any]:
    return pickle.loads(job)
