"""Each command and its Python function, on a small and a ten times larger synthetic corpus, beside decoding it."""

import os
from unittest import mock

import numpy as np
import soundfile

import earmark
from benchmarks.common import command, seconds
from earmark.corpus.synthetic import DEMO_CLASSES, write_demo_sound

_SIZES = 100, 1000


def _jobs(data, work):
    """Each job's words, and the same job as a call."""
    model, one = work / "model", next(data.rglob("*.wav"))
    quick = {"method": "supervised", "settings": {"steps": 100}}
    (work / "t.csv").write_text(
        "a,b,c\n" + "".join(f"{n % 7},{n % 5},{n % 11}\n" for n in range(len(list(data.rglob("*")))))
    )
    (work / "s.toml").write_text('fold_count = 2\nsettings.steps = 20\naxes.method = ["supervised", "fixmatch"]')
    return {
        "inspect": ([data], lambda: earmark.inspect(data)),
        "train": (
            [data, "--out", model, "--method", "supervised", "--set", "steps=100"],
            lambda: earmark.train(data, **quick),
        ),
        "predict": ([model, data], lambda: earmark.predict(model, data)),
        "evaluate": ([model, data], lambda: earmark.evaluate(model, data)),
        "detect": ([model, data, "--out", work / "e.csv"], lambda: earmark.detect(model, data)),
        "suggest": (
            [data, "--count", 30, "--recipe", "scratch", "--out", work / "p.csv"],
            lambda: earmark.suggest(data, 30, recipe="scratch"),
        ),
        "augment": ([one, "--out", work / "a"], lambda: earmark.augment(one, work / "a")),
        "study": (
            [work / "s.toml", "--data", data, "--out", work / "s1"],
            lambda: earmark.study(work / "s.toml", data, work / "s2"),
        ),
        "compare": ([work / "t.csv"], lambda: earmark.compare(work / "t.csv")),
        "export": ([model, "--out", work / "m.onnx"], lambda: earmark.export(model, work / "m.onnx")),
        "list": ([], earmark.list_components),
    }


def timings(data, scratch):
    yield "seconds", *(f"{size} clips, {way}" for size in _SIZES for way in ("command", "function"))
    rows, random = {}, np.random.default_rng(0)
    for size in _SIZES:
        folder = scratch / str(size) / "data"
        for number in range(size):
            name = DEMO_CLASSES[number % len(DEMO_CLASSES)]
            write_demo_sound(folder / (name if number < size // 2 else "unlabelled") / f"{number}.wav", name, random)
        reading = seconds(lambda folder=folder: list(map(soundfile.read, folder.rglob("*.wav"))))
        rows.setdefault("baseline: soundfile reads the clips", []).extend(["", reading])
        with mock.patch.dict(os.environ, EARMARK_CACHE=str(scratch / "cache")):
            for name, (words, call) in _jobs(folder, folder.parent).items():
                typed = seconds(lambda name=name, words=words: command(name, *words))
                rows.setdefault(name, []).extend([typed, seconds(call)])
    yield "--help", seconds(lambda: command("--help"), 3), "", "", ""
    yield from ((name, *times) for name, times in rows.items())
