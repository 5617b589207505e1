"""Where a job's items are carried out."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch

from earmark.errors import EarmarkError
from earmark.hardware import pick_device
from earmark.jobs.base import TRIES, Job, Lost
from earmark.jobs.cluster import connected, on_ray
from earmark.jobs.processes import Processes

_MOST_JOBS = 256


@dataclass(frozen=True)
class Workers:
    """`jobs` items at a time on each device: every GPU under `auto` or `cuda`. `ray` is a cluster's address."""

    device: str = "auto"
    jobs: int = 1
    ray: str | None = None
    _processes: Processes | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= _MOST_JOBS:
            raise EarmarkError(f"jobs must be from 1 to {_MOST_JOBS}, not {self.jobs}.")
        if not self.ray:
            pick_device(self.device)

    @property
    def is_alone(self) -> bool:
        """Whether this process does all the work."""
        return not self.ray and len(self._slots) == 1

    @property
    def _slots(self) -> list[str]:
        on_gpus = self.device in ("auto", "cuda") and pick_device(self.device).type == "cuda"
        return ([f"cuda:{at}" for at in range(torch.cuda.device_count())] if on_gpus else [self.device]) * self.jobs

    @contextlib.contextmanager
    def staying(self) -> Iterator["Workers"]:
        """For several maps in a row, which then need not start their workers again."""
        with connected(self.ray) if self.ray else Processes(self._slots) as processes:
            yield replace(self, _processes=processes)

    def map[T, R](self, job: Job[T, R], items: Sequence[T], *, most_threads: int = 0) -> Iterator[tuple[int, R | Lost]]:
        """Each item's place and result, as it is finished. An item whose worker dies is started again.

        The caller keeps each result as it comes, and leaves those items out to resume.
        """
        if self.ray and items:
            yield from on_ray(job, items, self.ray, self.device, self.jobs, most_threads or torch.get_num_threads())
        elif self._processes and not self.is_alone:
            yield from self._processes.map(job, items)
        elif self.is_alone or len(items) < 2:
            yield from ((at, job(item, self.device)) for at, item in enumerate(items))
        else:
            with Processes(self._slots[: len(items)]) as processes:
                yield from processes.map(job, items)

    def in_order[T, R](self, job: Job[T, R], items: Sequence[T]) -> Iterator[R]:
        """The results of many small items, which on a cluster take a processor each."""
        early, turn = {}, 0
        for at, result in self.map(job, items, most_threads=1):
            early[at] = result
            while turn in early:
                if isinstance(ready := early.pop(turn), Lost):
                    raise EarmarkError(
                        f"{TRIES} workers died at one task, perhaps for want of memory. Lower --jobs. In a script, "
                        f"put the call under `if __name__ == '__main__':`. The last: {ready.error}"
                    )
                yield ready
                turn += 1
