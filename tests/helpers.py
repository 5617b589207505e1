import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from earmark.corpus.reader import labels_file, read_corpus
from earmark.labelling.desk import Desk
from earmark.labelling.landscape import Landscape
from earmark.labelling.server import application

ROOT = Path(__file__).parents[1]
RATE = 8000
CLASSES = ["high", "low", "pulses"]
TINY = {"steps": 3, "batch_size": 8}
COMMAND = [sys.executable, "-m", "earmark"]


def real_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data {name} is not beside the checkout")
    return path


def tone(hertz, seconds=0.5, rate=RATE):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def sound(name, random, rate=RATE):
    samples = tone({"high": 2400, "low": 400, "pulses": 1100}[name] * random.uniform(0.93, 1.07), rate=rate)
    if name == "pulses":
        samples *= np.arange(len(samples)) * 10 / rate % 1 < 0.4
    return (samples + random.normal(0, 0.003, len(samples))).astype(np.float32)


def write(path, samples, rate=RATE, **options):
    import soundfile

    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_corpus(folder, *, labelled, unlabelled, seed):
    random = np.random.default_rng(seed)
    for name in CLASSES:
        for number in range(labelled + unlabelled):
            write(folder / (name if number < labelled else "unlabelled") / f"{name}{number}.wav", sound(name, random))
    return folder


def read_rows(path, **options):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **options))


def run(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, check=False, **options)


def kill_when(ready, *words):
    """Start a command, and kill it without warning as soon as `ready()`."""
    with subprocess.Popen([*COMMAND, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        try:
            wait_for(lambda: ready() or job.poll() is not None)
            assert job.poll() is None, "the command ended before it could be killed"
        finally:
            job.kill()


def wait_for(ready, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := ready()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.01)
    return found


def same_weights(one, other):
    a, b = one.state_dict(), other.state_dict()
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def peak_hertz(samples, rate):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)))).argmax() * rate / len(samples)


SMALL = """
fold_count = 2
settings = { recipe = "scratch", epochs = 2, batch_size = 4, label_share = 0.5 }
axes.method = ["supervised", "mixmatch"]
"""


def study_file(folder, text=SMALL):
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def open_page(data):
    desk = Desk(Landscape(read_corpus(data), "scratch", None, 0, "cpu"), labels_file(data), 3, 0)
    return application(desk).test_client()
