"""How time and memory grow with the corpus."""

import os
import time
from functools import partial
from unittest import mock

import numpy as np
import soundfile
import torch
from torch.nn.functional import normalize

import earmark
from benchmarks.common import fresh_process, peak_mb, seconds
from earmark.audio.decode import read
from earmark.data.reader import read_corpus
from earmark.learners.propagation.cross_validation import Points, cross_validate
from earmark.learners.propagation.spreading import Propagation, Spreading

_RATE, _TIMES = 16_000, (1, 10)


def _alone(job):
    return seconds(job), round(peak_mb())


def corpora(data, scratch):
    """ESC-10, and ten copies of it that each start elsewhere. Every job starts with an empty cache."""
    yield "", *(f"{400 * times:,} clips ({unit})" for unit in ("s", "MB") for times in _TIMES)
    for clip in read_corpus(data / "esc10" / "clips.csv").clips:
        samples = read(clip.path, _RATE).clip(-1, 1)
        for times in _TIMES:
            (folder := scratch / str(times) / (clip.label if clip.fold == "1" else "unlabelled")).mkdir(
                parents=True, exist_ok=True
            )
            for copy in range(times):
                soundfile.write(folder / f"{clip.path.stem}-{copy}.wav", np.roll(samples, 800 * copy), _RATE)
    small = {"recipe": "jain2023", "network": "compact", "method": "mixmatch", "settings": {"epochs": 1}}
    earmark.train(scratch / "1", scratch / "model", **small)
    jobs = {
        "`inspect`": earmark.inspect,
        "`train`, default recipe": earmark.train,
        "`train`, an epoch of MixMatch on the compact network": partial(earmark.train, **small),
        "`predict`, with that model": partial(earmark.predict, scratch / "model"),
    }
    for number, (name, job) in enumerate(jobs.items()):
        costs = []
        for times in _TIMES:
            with mock.patch.dict(os.environ, EARMARK_CACHE=str(scratch / f"cache-{number}-{times}")):
                costs.append(fresh_process(_alone, partial(job, scratch / str(times))))
        yield name, *(value for column in zip(*costs, strict=True) for value in column)


def _propagate(size):
    torch.manual_seed(0)
    truth = torch.arange(size) % 50
    points, labels = (
        torch.randn(50, 384)[truth] + 2 * torch.randn(size, 384),
        truth.masked_fill(torch.arange(size) >= 150, -1),
    )
    before, start = peak_mb(), time.perf_counter()
    propagation = Propagation(points, labels, 50, Spreading())
    cross_validate(Points([normalize(points)]), labels, np.arange(size), Spreading())
    head = propagation.head(torch.ones(size, dtype=torch.bool))
    taken, grown = time.perf_counter() - start, peak_mb() - before
    return taken, round(grown), 100 * float((head(points[:5000]).argmax(1) == truth[:5000]).float().mean())


def propagation(data, scratch):
    yield "synthetic embeddings, 50 classes", "seconds", "added memory (MB)", "accuracy (%)"
    for size in (10_000, 30_000, 100_000):
        yield size, *fresh_process(_propagate, size)
