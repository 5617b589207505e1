"""A Ray cluster. Every node needs earmark, and the audio at the same path."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import Any

from earmark.errors import EarmarkError, needs_extra, unknown
from earmark.jobs.base import TRIES, Job, Lost, packed, start_worker, unpacked

_SETTINGS = ("EARMARK_", "HF_HOME", "HF_HUB_", "HF_ENDPOINT")  # but no token, which other users of Ray could read
_AHEAD = 4  # tasks that are sent for each one that can run


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the program has made already is used, and left open."""
    if not find_spec("ray"):
        raise needs_extra("A cluster", "ray")
    import ray

    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            try:
                stack.enter_context(ray.init(address, logging_level="ERROR", log_to_driver=False))
            except (ConnectionError, ValueError) as error:
                raise EarmarkError(f"Cannot reach a Ray cluster at {address}: {error}") from error
        yield


def on_ray[T, R](
    job: Job[T, R], items: Sequence[T], address: str, device: str, jobs: int, most_threads: int
) -> Iterator[tuple[int, R | Lost]]:
    """`jobs` tasks share each GPU, or each node's processors."""
    if device not in ("auto", "cpu", "cuda"):
        raise unknown("device for a cluster", device, ["auto", "cpu", "cuda"])
    with connected(address):
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        on_gpus = device != "cpu" and any(node.get("GPU") for node in nodes)
        if not nodes or (device == "cuda" and not on_gpus):
            lacking = "GPU. Use --device cpu" if nodes else "processor to spare. Add a node"
            raise EarmarkError(f"The Ray cluster at {address} has no {lacking}.")
        sizes = [node["CPU"] / (node["GPU"] if on_gpus else 1) for node in nodes if not on_gpus or node.get("GPU")]
        threads = max(min(most_threads, int(min(sizes)) // jobs), 1)
        task = ray.remote(
            num_cpus=threads,
            num_gpus=on_gpus / jobs,
            max_retries=TRIES - 1,
            max_calls=0,  # or Ray would start a new worker for each task on a GPU
        )(_on_worker)
        settings = {key: value for key, value in os.environ.items() if key.startswith(_SETTINGS)}
        given = ray.put(packed(job)), "cuda" if on_gpus else "cpu", threads, os.getcwd(), settings
        waiting, most = enumerate(items), _AHEAD * int(sum(node["CPU"] for node in nodes)) // threads
        busy: dict[Any, int] = {}
        while busy := busy | {task.remote(item, *given): at for at, item in islice(waiting, most - len(busy))}:
            [done], _ = ray.wait(list(busy))
            try:
                result = ray.get(done)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                result = Lost(error)
            yield busy.pop(done), result


def _on_worker(item: Any, job: bytes, device: str, threads: int, folder: str, settings: dict[str, str]) -> Any:
    os.environ.update(settings)
    start_worker(threads)
    with contextlib.suppress(OSError):  # only relative paths need it
        os.chdir(folder)
    return unpacked(job)(item, device)
