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
from earmark.embeddings.neighbours import nearest
from earmark.learners.propagation.cross_validation import Points, cross_validate
from earmark.learners.propagation.spreading import Propagation, Spreading
from earmark.model.fitted import Whitening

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


def neighbours(data, scratch):
    """Five neighbours of each point, by the trees and by two libraries' graphs. Needs faiss-cpu and usearch."""
    import faiss
    from usearch.index import Index

    def by_faiss(points):
        (index := faiss.IndexHNSWFlat(points.shape[1], 16, faiss.METRIC_INNER_PRODUCT)).add(points)
        return index.search(points, 6)[1]

    def by_usearch(points):
        (index := Index(ndim=points.shape[1], metric="ip")).add(np.arange(len(points)), points)
        return index.search(points, 6).keys

    yield "ESC-10's quarter seconds", "index", "seconds", "true neighbours found (%)"
    pieces = [piece for path in (data / "esc10" / "audio").rglob("*.ogg") for piece in _pieces(read(path, _RATE))]
    raw = torch.from_numpy(earmark.embed(pieces, rate=_RATE, encoder=["rhythm", "pitch"], seconds=0.25))
    every = Whitening().fit(raw[:3000])(raw)[0]
    for points in (every[:3000], every):
        true = (points[:1000] @ points.T).topk(6).indices[:, 1:].numpy()
        ways = {"trees": lambda x: nearest(torch.from_numpy(x), 5)[1].numpy(), "faiss": by_faiss, "usearch": by_usearch}
        for name, find in ways.items():
            start, found = time.perf_counter(), find(points.numpy())
            taken = time.perf_counter() - start
            yield len(points), name, taken, 100 * (true[..., None] == found[:1000, None]).any(2).mean()


def _pieces(samples):
    pieces = (samples[start : start + _RATE // 4] for start in range(0, len(samples) - _RATE // 4, _RATE // 16))
    return [piece for piece in pieces if piece.std() > 1e-3]


def propagation(data, scratch):
    yield "synthetic embeddings, 50 classes", "seconds", "added memory (MB)", "accuracy (%)"
    for size in (10_000, 30_000, 100_000):
        yield size, *fresh_process(_propagate, size)
