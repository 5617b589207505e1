"""Device, precision and memory, chosen by what the machine can do."""

import ctypes
import functools
import platform
from typing import Literal, get_args

import torch

from earmark.errors import EarmarkError, unknown

Precision = Literal["auto", "float32", "bfloat16"]


def pick_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise unknown("device", name, ["auto", "cpu", "cuda", "cuda:N"])
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise EarmarkError(f"Device {name} is not there: torch sees {torch.cuda.device_count()} GPUs. Use cpu.")
    if device.type == "cpu":
        _keep_freed_memory()
    return device


def uses_bfloat16(device: torch.device, precision: str) -> bool:
    """`auto` takes bfloat16 only where there are instructions for it: emulated, it is slower than float32."""
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def full_precision(x: torch.Tensor) -> torch.autocast:
    return torch.autocast(x.device.type, enabled=False)


def describe_machine(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    precision = "with" if uses_bfloat16(device, "auto") else "without"
    return (
        f"{platform.system()} {platform.machine()}, {device.type} ({name}) {precision} bfloat16, "
        f"threads: {torch.get_num_threads()}; Python {platform.python_version()}, torch {torch.__version__}"
    )


@functools.cache
def _keep_freed_memory() -> None:
    """Stop glibc handing large tensors back to the kernel, which would zero them again on every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**30)
        libc.mallopt(trim_threshold, 2**31 - 1)
