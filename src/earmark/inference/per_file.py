"""A model's job over many sounds. Each file's outcome is kept, so that another run does only new or changed files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np

from earmark import __version__
from earmark.audio.decode import BLOCK, Samples
from earmark.data.files import Facts, stamp
from earmark.errors import AudioError
from earmark.files import fingerprint
from earmark.hardware import check_precision, processor
from earmark.inference.scoring import Scorer, Sounds, scorer_of
from earmark.inference.sources import Input, Stream
from earmark.jobs import Workers
from earmark.model.base import Model
from earmark.model.description import described
from earmark.networks.base import weights_digest
from earmark.progress import count, log, track
from earmark.store import Array, Store, packed

Answer = tuple[list[Array], AudioError | None]
"""What was made of a sound, and what stopped it being read to its end."""
_TASK_BYTES, _TASK_FILES, _FEWEST_TASKS = 2**24, 64, 16


@dataclass(frozen=True)
class Outcome:
    arrays: list[Array]
    seconds: float
    rate: int
    problem: AudioError | None = None


class FileJob:
    """`options` are whatever else bears on its answers."""

    doing: str

    def __init__(self, model: Model, precision: str, options: object = None) -> None:
        self.model, self.precision, self.options = model, check_precision(precision), options
        self._scorers: dict[str, Scorer] = {}

    def answers(self, scorer: Scorer, sounds: Sounds) -> Iterator[Answer]:
        raise NotImplementedError

    def outcomes(self, inputs: Sequence[Input], device: str) -> Iterator[Outcome]:
        if device not in self._scorers:
            self._scorers[device] = scorer_of(self.model, device, self.precision)
        scorer = self._scorers[device]
        with Facts() if scorer.stored and any(each.path for each in inputs) else nullcontext() as facts:
            streams = (each.stream(self.model.rate, facts) for each in inputs)
            answers = self.answers(scorer, [self._shown(inputs[0], next(streams))] if len(inputs) == 1 else streams)
            for (arrays, problem), each in zip(answers, inputs, strict=True):
                yield Outcome(arrays, each.seconds, each.rate, problem)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scorers": {}}

    def __call__(self, inputs: Sequence[Input], device: str) -> list[Outcome]:
        return list(self.outcomes(inputs, device))

    def _shown(self, sound: Input, stream: Stream) -> Stream:
        """Progress is in files or, for a single one, within it."""

        def blocks() -> Iterator[Samples]:
            rest = iter(stream.blocks)
            yield next(rest)
            yield from track(rest, self.doing, round(sound.claimed_seconds * sound.rate / BLOCK))

        return replace(stream, blocks=blocks())


def each_outcome(job: FileJob, inputs: Sequence[Input], workers: Workers, *, keep: bool = True) -> Iterator[Outcome]:
    """In the order of `inputs`. Arrays and files that could not be read to their end are not kept."""
    keys = [stamp(each.path) if each.path and keep else "" for each in inputs]
    if not any(keys):
        yield from _made(job, inputs, workers)
        return
    model, where = job.model, [workers.device, workers.ray or processor(workers.device)]
    name = fingerprint(
        __version__, job.doing, job.options, job.precision, where, described(model), weights_digest(model)
    )
    with Store("results", name) as store:
        is_new = [key not in store for key in keys]
        if done := is_new.count(False):
            log.info("%s of %s had been done before.", f"{done:,}", count(len(inputs), "file"))
        made = _made(job, list(compress(inputs, is_new)), workers)
        for each, key, new in zip(inputs, keys, is_new, strict=True):
            if not new and (arrays := store.arrays([key]).get(key)):
                yield Outcome(arrays[1:], float(arrays[0][0]), int(arrays[0][1]))
                continue
            [outcome] = [next(made)] if new else _made(job, [each], workers)  # evicted meanwhile
            if key and not outcome.problem:
                store.put(key, packed([np.array([outcome.seconds, outcome.rate]), *outcome.arrays]))
            yield outcome
        next(made, None)


def _made(job: FileJob, inputs: Sequence[Input], workers: Workers) -> Iterator[Outcome]:
    if not inputs:
        return iter(())
    if workers.is_alone:
        outcomes = job.outcomes(inputs, workers.device)
    else:
        outcomes = chain.from_iterable(workers.in_order(job, _tasks(inputs)))
    return track(outcomes, job.doing, len(inputs)) if len(inputs) > 1 else outcomes


def _tasks(inputs: Sequence[Input]) -> list[list[Input]]:
    """Short files go together, so that a task is worth sending."""
    tasks, size, most = list[list[Input]](), _TASK_BYTES, min(-(-len(inputs) // _FEWEST_TASKS), _TASK_FILES)
    for each in inputs:
        if size >= _TASK_BYTES or len(tasks[-1]) >= most:
            tasks.append([])
            size = 0
        tasks[-1].append(each)
        size += os.path.getsize(each.path) if each.path and os.path.isfile(each.path) else 0
    return tasks
