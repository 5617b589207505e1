"""Where runs are carried out: here, in a process for each device, or on a Ray cluster."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from importlib.util import find_spec
from pathlib import Path

import torch

from earmark.allocator import keep_freed_memory
from earmark.errors import EarmarkError, needs_extra
from earmark.hardware import pick_device
from earmark.studies.runs import Result, Run, execute, failure

Finished = Iterator[tuple[Run, Result]]
_RETRIES = 5


def checkpoint_of(run: Run, folder: Path) -> Path:
    return folder / f"{run.key}.checkpoint"


def locally(runs: Sequence[Run], folder: Path, device: str, jobs: int) -> Finished:
    """`auto` gives each GPU `jobs` runs at a time; on a CPU, the jobs share the threads."""
    pick_device(device)
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())] if device in ("auto", "cuda") else []
    slots = (gpus or [device]) * jobs
    if len(slots) == 1:
        return ((run, execute(run, device, checkpoint_of(run, folder))) for run in runs)
    return _in_processes(runs, folder, slots)


def _in_processes(runs: Sequence[Run], folder: Path, devices: list[str]) -> Finished:
    threads = max(torch.get_num_threads() // len(devices), 1)

    def worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, (threads,))

    waiting, workers = iter(runs), [worker() for _ in devices]
    busy: dict[Future[Result], tuple[Run, int]] = {}

    def start_next(slot: int) -> None:
        if run := next(waiting, None):
            busy[workers[slot].submit(execute, run, devices[slot], checkpoint_of(run, folder))] = run, slot

    try:
        for slot in range(len(devices)):
            start_next(slot)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                (run, slot), error = busy.pop(future), future.exception()
                if isinstance(error, BrokenExecutor):  # killed, as for want of memory
                    workers[slot] = worker()
                start_next(slot)
                yield run, failure(error) if error else future.result()
    finally:
        for each in workers:
            each.shutdown(wait=False, cancel_futures=True)


def _start_worker(threads: int) -> None:
    """A worker ends with its study, even a killed one: it would otherwise keep its device for ever."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    keep_freed_memory()
    torch.set_num_threads(threads)
    threading.Thread(target=follow_parent, daemon=True).start()


def on_ray(runs: Sequence[Run], address: str, device: str) -> Finished:
    """Every node needs earmark, and the audio at the same path. A run whose worker dies starts again elsewhere."""
    if not find_spec("ray"):
        raise needs_extra("A cluster", "ray")
    import ray

    try:
        connection = ray.init(address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise EarmarkError(f"Cannot reach a Ray cluster at {address}: {error}") from error
    with connection:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(device != "cpu" and any(node.get("GPU") for node in nodes))
        sizes = [
            node["CPU"] // node["GPU"] if gpus else node["CPU"] for node in nodes if node.get("GPU" if gpus else "CPU")
        ]
        threads = max(int(min([torch.get_num_threads(), *sizes])), 1)
        task = ray.remote(num_cpus=threads, num_gpus=gpus, max_retries=_RETRIES)(_on_worker)
        busy = {task.remote(run, "cuda" if gpus else "cpu", threads): run for run in runs}
        while busy:
            [done], _ = ray.wait(list(busy))
            try:
                result = ray.get(done)
            except ray.exceptions.RayError as error:
                result = failure(error)
            yield busy.pop(done), result


def _on_worker(run: Run, device: str, threads: int) -> Result:
    keep_freed_memory()
    torch.set_num_threads(threads)
    return execute(run, device, None)
