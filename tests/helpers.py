import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from earmark.data.synthetic import coloured_noise
from earmark.labelling.server import page_for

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


def open_page(data, **options):
    return page_for(data, **{"recipe": "scratch", "round_size": 3} | options).test_client()


def soundscape(path, seconds, random, names=CLASSES, every=1.5):
    """Sounds at random levels over rumble. Returns their (start, end, label)."""
    samples, planted = 0.02 * coloured_noise(random, seconds * RATE, RATE, 1), []
    for start in np.arange(0.3, seconds - every, every):
        name, first = names[random.integers(len(names))], round((start + random.uniform(0, 0.5)) * RATE)
        samples[first : first + RATE // 2] += sound(name, random) * random.uniform(0.1, 0.5)
        planted.append((first / RATE, first / RATE + 0.5, name))
    write(path, samples)
    return planted


def write_marked(folder, files, seed, keep=1):
    """Recordings with an Audacity track each, which marks one event in every `keep`."""
    random = np.random.default_rng(seed)
    for number in range(files):
        planted = soundscape(folder / f"{number}.wav", 15, random)[::keep]
        (folder / f"{number}.txt").write_text("".join(f"{a}\t{b}\t{name}\n" for a, b, name in planted))
    return folder
