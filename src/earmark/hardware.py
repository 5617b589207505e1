"""Device and precision, chosen by what the machine can do."""

import functools
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import torch

from earmark.errors import EarmarkError, unknown
from earmark.progress import log

Precision = Literal["auto", "float32", "bfloat16"]
_cudnn_lock = threading.Lock()
_cudnn_found: list[tuple[bool, bool]] = []


def pick_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _gpu_works() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda", "mps"):
        raise unknown("device", name, ["auto", "cpu", "cuda", "cuda:N", "mps"])
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise EarmarkError(f"Device {name} is not there: torch sees {torch.cuda.device_count()} GPUs. Use cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise EarmarkError("Device mps is not there: it needs an Apple GPU and a torch built for it. Use cpu.")
    return device


@functools.cache
def _gpu_works() -> bool:
    """torch calls a GPU available even if it was built with no code for it."""
    try:
        return bool(torch.ones(1, device="cuda").add(1).item())
    except (RuntimeError, AssertionError) as error:
        log.warning("Using the CPU, since this torch cannot run on the GPU: %s", str(error).partition("\n")[0])
        return False


def check_precision(precision: str) -> str:
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    return precision


def processor(name: str | torch.device) -> str:
    device = pick_device(name)
    return torch.cuda.get_device_name(device) if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()


def uses_bfloat16(device: torch.device, precision: str) -> bool:
    """`auto` takes bfloat16 only where there are instructions for it: emulated, it is slower than float32."""
    if check_precision(precision) != "auto":
        return precision == "bfloat16"
    if device.type == "mps":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def full_precision(x: torch.Tensor) -> torch.autocast:
    return torch.autocast(x.device.type, enabled=False)


@contextmanager
def repeatable_cudnn() -> Iterator[None]:
    """The flags are the whole process's. Runs on threads may end in any order, and the last restores the first's."""
    cudnn = torch.backends.cudnn
    with _cudnn_lock:
        _cudnn_found.append((cudnn.benchmark, cudnn.deterministic))
        cudnn.benchmark, cudnn.deterministic = False, True  # `cudnn.flags` would reset all the others, TF32 too
    try:
        yield
    finally:
        with _cudnn_lock:
            cudnn.benchmark, cudnn.deterministic = _cudnn_found.pop()


def describe_machine(device: torch.device) -> str:
    precision = "with" if uses_bfloat16(device, "auto") else "without"
    return (
        f"{platform.system()} {platform.machine()}, {device.type} ({processor(device)}) {precision} bfloat16, "
        f"threads: {torch.get_num_threads()}; Python {platform.python_version()}, torch {torch.__version__}"
    )
