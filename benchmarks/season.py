"""A season of audio: speed beside BirdNET, the store, growth with the hours, and workers.

Times are from the command's start. A season is copies of one half hour that differ by a tag, so the cache knows none.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count

import numpy as np
import soundfile

import earmark
from benchmarks.cluster import LoopbackCluster
from benchmarks.common import seconds
from benchmarks.field import marked_set, some_marks
from earmark.audio.decode import read
from earmark.data.clips import Clip, Corpus
from earmark.data.readers.clip_tables import format_clips

_RATE, _SECONDS = 44_100, 1800
_MEASURED = """
import atexit, sys
from earmark.cli import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""
_BIRDNET = """
import sys, numpy, soundfile, soxr
from ai_edge_litert.interpreter import Interpreter
net = Interpreter(sys.argv[1], num_threads=2)
net.allocate_tensors()
samples = soxr.resample(*soundfile.read(sys.argv[2], dtype="float32"), 48000)
for window in samples[: len(samples) // 144000 * 144000].reshape(-1, 1, 144000):
    net.set_tensor(net.get_input_details()[0]["index"], window)
    net.invoke()
"""


def _timed(cache, *words):
    """Seconds, and the peak memory in MB."""
    start, env = time.perf_counter(), os.environ | {"EARMARK_CACHE": str(cache)}
    done = subprocess.run([sys.executable, "-c", _MEASURED, *map(str, words)], capture_output=True, text=True, env=env)
    assert not done.returncode, done.stderr
    return time.perf_counter() - start, round(int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1024)


def _megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def _half_hour(data, scratch):
    """NIPS4B's recordings end to end, as one FLAC file, and their marks in it."""
    marks, folds = marked_set(data / "nips4b")
    sounds = [read(path, _RATE) for path in folds]
    offsets = dict(zip(folds, np.cumsum([0, *map(len, sounds)]) / _RATE, strict=False))
    soundfile.write(path := scratch / "half-hour.flac", np.concatenate(sounds)[: _SECONDS * _RATE].clip(-1, 1), _RATE)
    moved = [Clip(path, m.label, start=offsets[m.path] + m.start, end=offsets[m.path] + m.end) for m in marks]
    return path, [mark for mark in moved if mark.end < _SECONDS]


def _season(half_hour, folder, hours):
    folder.mkdir()
    for number in range(2 * hours):
        with shutil.copy(half_hour, folder / f"{number:03}.flac").open("ab") as file:
            file.write(f"TAG{number}".encode().ljust(128, b"\0"))
    time.sleep(3)  # a file that has only just changed is not remembered
    return folder


def _detector(data, out, seed, fold):
    marks, folds = marked_set(data / "nips4b")
    known = some_marks([mark for mark in marks if folds[mark.path] != fold], 5, np.random.default_rng(seed))
    earmark.train(Corpus(data, [Clip(path) for path in folds if folds[path] != fold] + known), out)
    return out


def speed(data, scratch):
    """BIRDNET names the TFLite file of BirdNET 2.4. The two models have other marks, and partly other recordings."""
    yield "job", "hours", "seconds", "times real time", "cache (MB an hour)"
    half_hour, _ = _half_hour(data, scratch)
    first, second = (_detector(data, scratch / f"model-{fold}", int(fold), fold) for fold in "12")
    if birdnet := os.environ.get("BIRDNET"):
        words = [sys.executable, "-c", _BIRDNET, birdnet, half_hour]
        yield (
            "BirdNET",
            0.5,
            (taken := seconds(lambda: subprocess.run(words, check=True, capture_output=True), 3)),
            round(_SECONDS / taken),
            "",
        )
    for hours, audio in [(0.5, half_hour), (4, _season(half_hour, scratch / "season", 4))]:
        for name, model in {"`detect`": first, "a second model": second, "the same again": second}.items():
            taken, _ = _timed(
                cache := scratch / f"cache-{hours}", "detect", model, audio, "--out", scratch / f"{hours}.csv"
            )
            yield name, hours, taken, round(3600 * hours / taken), _megabytes(cache) / hours


def growth(data, scratch):
    """The jobs share a cache, which starts empty. So `search` finds the sketches that `detect` left."""
    yield "job", "hours", "seconds", "peak memory (MB)"
    half_hour, marks = _half_hour(data, scratch)
    for hours in (10, 100):
        season, cache, model = (
            _season(half_hour, scratch / "season", hours),
            scratch / f"{hours}",
            scratch / f"m{hours}",
        )
        known = [replace(mark, path=season / "000.flac") for mark in some_marks(marks, 5, np.random.default_rng(0))]
        (table := scratch / "marks.csv").write_text(format_clips(table, known))
        example = f"{known[0].path}:{known[0].start:.3f}-{known[0].end:.3f}"
        yield "`train`", hours, *_timed(cache, "train", table, "--unlabelled", season, "--out", model)
        yield "`detect`", hours, *_timed(cache, "detect", model, season, "--out", scratch / f"events-{hours}.csv")
        yield (
            "`search`",
            hours,
            *_timed(cache, "search", season, "--like", example, "--out", scratch / f"like-{hours}.csv"),
        )
        yield "cache (MB an hour)", hours, _megabytes(cache) / hours, ""
        shutil.rmtree(season)


def workers(data, scratch):
    yield "`detect` on 5 hours", "seconds", "the same events"
    model, season = _detector(data, scratch / "model", 1, "1"), _season(_half_hour(data, scratch)[0], scratch / "s", 5)
    numbers = count()

    def detected(*options):
        out = scratch / f"{next(numbers)}.csv"
        taken, _ = _timed(out.with_suffix(""), "detect", model, season, "--out", out, *options)
        return taken, out.read_bytes() == (scratch / "0.csv").read_bytes()

    yield "one process", *detected()
    yield "`--jobs 2`", *detected("--jobs", 2)
    for nodes in (1, 2):
        with LoopbackCluster(nodes) as cluster:
            yield f"Ray, nodes of one core: {nodes}", *detected("--ray", cluster.address)
