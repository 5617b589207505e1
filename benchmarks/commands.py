"""Each command and its Python function, on a small and a ten times larger input, beside a baseline."""

import os
import shutil
import subprocess
import sys
import threading
import urllib.request
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from unittest import mock

import numpy as np
import soundfile
from scipy import stats
from werkzeug.serving import BaseWSGIServer

import earmark
from benchmarks.common import command, seconds
from earmark.data.synthetic import DEMO_CLASSES, write_demo_sound

_SIZES = 100, 1000
_QUICK = {"steps": 100}
_QUICK_WORDS = "--set", "steps=100"


def _read(data):
    import librosa

    return [librosa.load(path, sr=None) for path in data.rglob("*.wav")]


def _log_mels(data):
    import librosa

    return [librosa.power_to_db(librosa.feature.melspectrogram(y=y, sr=rate, n_mels=40)) for y, rate in _read(data)]


def _tests(table):
    columns = np.loadtxt(table, delimiter=",", skiprows=1).T
    return (
        stats.kruskal(*columns),
        stats.friedmanchisquare(*columns),
        [stats.wilcoxon(*p) for p in combinations(columns, 2)],
    )


def _import_torch():
    subprocess.run([sys.executable, "-c", "import torch"], check=True)


def _until_serving(*words):
    with subprocess.Popen([sys.executable, "-m", "earmark", *map(str, words)], stderr=subprocess.PIPE) as server:
        next(line for line in server.stderr if b"http://" in line)
        server.kill()


def _label(data):
    with mock.patch.object(BaseWSGIServer, "serve_forever", BaseWSGIServer.server_close):
        earmark.label(data, browser=False, recipe="scratch")


def _jobs(data, work, size):
    """For each command: its words, the same job as a call, and its baseline."""
    model, table, design, one = work / "model", work / "t.csv", work / "s.toml", work / "one.wav"
    table.write_text("a,b,c\n" + "".join(f"{n % 7},{n % 5},{n % 11}\n" for n in range(size)))
    design.write_text('fold_count = 2\nsettings.steps = 20\naxes.method = ["supervised", "fixmatch"]')
    sounds = _read(data)
    soundfile.write(one, np.concatenate([samples for samples, _ in sounds[: size // 100]]), sounds[0][1])
    reading, log_mels = ("librosa's load", partial(_read, data)), ("librosa's log-mels", partial(_log_mels, data))
    importing = "importing torch", _import_torch
    return {
        "inspect": ([data], partial(earmark.inspect, data), reading),
        "train": (
            [data, "--out", model, "--method", "supervised", *_QUICK_WORDS],
            partial(earmark.train, data, method="supervised", settings=_QUICK),
            log_mels,
        ),
        "predict": ([model, data], partial(earmark.predict, model, data), log_mels),
        "evaluate": ([model, data], partial(earmark.evaluate, model, data), log_mels),
        "detect": ([model, data, "--out", work / "e.csv"], partial(earmark.detect, model, data), log_mels),
        "distil": (
            [model, data, "--out", work / "d1", *_QUICK_WORDS],
            partial(earmark.distil, model, data, work / "d2", settings=_QUICK),
            log_mels,
        ),
        "suggest": (
            [data, "--count", 30, "--recipe", "scratch", "--out", work / "p.csv"],
            partial(earmark.suggest, data, 30, recipe="scratch"),
            log_mels,
        ),
        "label": ([data, "--no-browser", "--recipe", "scratch"], partial(_label, data), log_mels),
        "study": (
            [design, "--data", data, "--out", work / "s1"],
            partial(earmark.study, design, data, work / "s2"),
            log_mels,
        ),
        "compare": ([table], partial(earmark.compare, table), ("SciPy's three tests", partial(_tests, table))),
        "augment": ([one, "--out", work / "a"], partial(earmark.augment, one, work / "a"), importing),
        "export": ([model, "--out", work / "m.onnx"], partial(earmark.export, model, work / "m.onnx"), importing),
    }


def _times(name, words, call, baseline):
    typed = seconds(partial(_until_serving if name == "label" else command, name, *words))
    return typed, seconds(call), seconds(baseline)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def _fetching(data, scratch):
    """ESC-10, packed as it is published, from a server on loopback."""
    for row in (data / "esc10" / "clips.csv").read_text().splitlines()[1:]:
        path, label, *_ = row.split(",")
        (folder := scratch / "packed" / "ESC-10" / f"0 - {label}").mkdir(parents=True, exist_ok=True)
        shutil.copy(data / "esc10" / path, folder)
    shutil.make_archive(scratch / "esc10", "zip", scratch / "packed")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=scratch)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/esc10.zip"
        times = _times(
            "fetch",
            ["esc10", "--url", url, "--out", scratch / "f1"],
            partial(earmark.fetch, "esc10", scratch / "f2", url=url),
            lambda: shutil.unpack_archive(urllib.request.urlretrieve(url, scratch / "got.zip")[0], scratch / "f3"),
        )
        server.shutdown()
    return times


def timings(data, scratch):
    yield "seconds", "baseline", *(f"{size}: {way}" for size in _SIZES for way in ("command", "function", "baseline"))
    rows, random = {}, np.random.default_rng(0)
    with mock.patch.dict(os.environ, EARMARK_CACHE=str(scratch / "cache")):
        for size in (_SIZES[0], *_SIZES):  # the first round only pays for imports
            folder = scratch / str(random.integers(2**62)) / "data"
            for number in range(size):
                name = DEMO_CLASSES[number % len(DEMO_CLASSES)]
                write_demo_sound(
                    folder / (name if number < size // 2 else "unlabelled") / f"{number}.wav", name, random
                )
            for name, (words, call, (about, baseline)) in _jobs(folder, folder.parent, size).items():
                rows.setdefault((name, about), {})[size] = _times(name, words, call, baseline)
        yield from ((*names, *times[_SIZES[0]], *times[_SIZES[1]]) for names, times in rows.items())
        none = "", "", ""
        yield "fetch", "urllib and zipfile", *_fetching(data, scratch), *none
        for name, call in [("demo", earmark.demo), ("list", earmark.list_components)]:
            yield name, "importing torch", *_times(name, [], call, _import_torch), *none
        yield "--help", "", seconds(lambda: command("--help"), 3), "", "", *none
