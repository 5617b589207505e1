"""Training speed beside the plain baselines, and how propagation scales."""

import statistics
import time

import numpy as np
import torch

import earmark
from benchmarks import plain
from benchmarks.common import fresh_process, peak_mb, seconds, splits, with_few_labels
from earmark.audio.decode import read
from earmark.hardware import pick_device
from earmark.progress import timing
from earmark.training.assessment import cross_validate
from earmark.training.propagation import Propagation

_STEPS = 6
_CASES = [
    ("supervised", "cheifa2022", 64, plain.supervised),
    ("mixmatch", "jain2023", 20, plain.mixmatch),
    ("deep-co-training", "cheifa2022", 16, plain.deep_co_training),
]


def _plain_step(make, paths, device):
    clips = torch.from_numpy(np.stack([np.resize(read(path, 44100), 220_500) for path in paths]))
    step = make(clips, torch.arange(len(clips)) % 10, device)
    step()
    return statistics.median(seconds(step) for _ in range(2))


def steps(data, scratch):
    yield "WRN-28-2 on 64 x 431", "batch", "plain (s a step)", "earmark (s a step)", "times as fast"
    pool = with_few_labels(next(splits(data, "esc10"))[0], 16, 0)

    for method, recipe, size, make in _CASES:
        theirs = fresh_process(_plain_step, make, [clip.path for clip in pool.clips[:size]], pick_device())
        with timing("Training") as times:
            earmark.train(pool, recipe=recipe, method=method, settings={"steps": _STEPS, "batch_size": size})
        ours = statistics.median(times[2:])
        yield method, size, theirs, ours, theirs / ours


def _propagate(size):
    torch.manual_seed(0)
    truth = torch.arange(size) % 50
    points, labels = (
        torch.randn(50, 384)[truth] + 2 * torch.randn(size, 384),
        truth.masked_fill(torch.arange(size) >= 150, -1),
    )
    before, start = peak_mb(), time.perf_counter()
    propagation = Propagation(points, labels, 50)
    cross_validate(propagation, np.arange(size))
    head = propagation.head(torch.ones(size, dtype=torch.bool))
    taken, grown = time.perf_counter() - start, peak_mb() - before
    return taken, round(grown), 100 * float((head(points[:5000]).argmax(1) == truth[:5000]).float().mean())


def scale(data, scratch):
    yield "synthetic embeddings, 50 classes", "seconds", "added memory (MB)", "accuracy (%)"
    for size in (10_000, 30_000, 100_000):
        yield size, *fresh_process(_propagate, size)
