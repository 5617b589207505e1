"""Timing, and the splits that the quality benchmarks share."""

import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from earmark.data.reader import read_corpus
from earmark.data.splits import keep_labels

LABELS_PER_CLASS = {"esc10": 3, "fsdd": 3, "urbansound8k-two-folds": 9}


def seconds(job, repeats=1):
    """The best of `repeats`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words, **options):
    subprocess.run([sys.executable, "-m", "earmark", *map(str, words)], check=True, capture_output=True, **options)


def splits(data, name):
    """Each official fold as (pool, test). Groups are dropped, since users seldom give them."""
    corpus = read_corpus(data / name / "clips.csv")
    clips = [replace(clip, group="") for clip in corpus.clips]
    for fold in sorted({clip.fold for clip in clips}):
        yield corpus.having(c for c in clips if c.fold != fold), corpus.having(c for c in clips if c.fold == fold)


def with_few_labels(pool, per_class, seed):
    return pool.having(keep_labels(pool.clips, np.random.default_rng(seed), share=1, per_class=per_class))


def with_labels_of(pool, known):
    paths = {clip.path for clip in known}
    return pool.having(clip if clip.path in paths else replace(clip, label="") for clip in pool.clips)


def fresh_process(job, *arguments):
    """So that a memory figure does not inherit an earlier peak."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def peak_mb():
    """Linux's figure for this process alone: `getrusage` would start from its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
