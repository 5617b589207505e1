import ctypes
import platform

import pytest

from benchmarks.common import fresh_process
from earmark.allocator import keep_freed_memory


def bytes_handed_back(tuned):
    """Of 2.5 GB from the top of the heap."""
    if tuned:
        keep_freed_memory()
    libc, size = ctypes.CDLL(None), 2**16
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
    blocks = (ctypes.c_void_p * 40_000)()
    for number in range(len(blocks)):
        blocks[number] = libc.malloc(size)
    top = libc.sbrk(0)
    for block in blocks:
        libc.free(ctypes.c_void_p(block))
    return top - libc.sbrk(0)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_the_heap_keeps_what_a_large_step_frees():
    assert fresh_process(bytes_handed_back, False) > 2**31
    assert fresh_process(bytes_handed_back, True) == 0
