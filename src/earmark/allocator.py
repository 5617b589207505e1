"""Tuning for a process that is earmark's own: the command, or a worker. The library never calls it."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Stop glibc handing large tensors back to the kernel, which would zero them again on every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**30)
        libc.mallopt(trim_threshold, -1)  # never trim: the highest threshold is 2 GB, and a large step frees more
