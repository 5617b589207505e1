"""Prediction and detection: speed, memory, false alarms, and the distilled model."""

import io
import os
import shutil
import subprocess
import tarfile
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import soundfile

import earmark
from benchmarks.accuracy import judged
from benchmarks.common import command, seconds, splits, with_few_labels
from earmark.audio.decode import read
from earmark.data.readers.clip_tables import format_clips
from earmark.data.synthetic import coloured_noise
from earmark.inference.runner import SURE
from earmark.tables import read_table

RATE = 16000
_RELEASES = {"0.2": "b94e085", "0.3": "7f466d9"}


def prediction(data, scratch):
    """Beside the earlier releases, which come from git. Each starts with an empty cache."""
    yield "`predict` on ESC-10's 400 clips", "model's release", "seconds", "accuracy on the held-out fold (%)"
    pool, test = next(splits(data, "esc10"))
    (table := scratch / "clips.csv").write_text(format_clips(table, with_few_labels(pool, 3, 0).clips))
    truth, sources = {clip.path.name: clip.label for clip in test.clips}, {"this": Path(earmark.__file__).parents[1]}
    for release, commit in _RELEASES.items():
        archive = subprocess.run(["git", "archive", commit, "src"], check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(scratch / commit, filter="data")
        sources[release] = scratch / commit / "src"

    def run(release, *words):
        env = os.environ | {"PYTHONPATH": str(sources[release]), "EARMARK_CACHE": str(scratch / f"cache-{release}")}
        return seconds(lambda: command(*words, env=env))

    run("0.2", "train", table, "--out", scratch / "0.2")
    run("0.3", "train", table, "--out", scratch / "0.3")
    for release, model in [("0.2", "0.2"), ("this", "0.2"), ("0.3", "0.3"), ("this", "0.3"), ("this, again", "0.3")]:
        if release.endswith("again"):  # as for a second model: the embeddings are there, and the results are not
            shutil.rmtree(scratch / "cache-this" / "results")
        else:
            shutil.rmtree(scratch / f"cache-{release}", ignore_errors=True)
        out = scratch / f"{release}-{model}.csv"
        taken = run(release.partition(",")[0], "predict", scratch / model, data / "esc10" / "audio", "--out", out)
        said = {Path(row["path"]).name: row["label"] for row in read_table(out, ["path", "label"])}
        yield release, model, taken, 100 * np.mean([said[name] == label for name, label in truth.items()])


def _soundscape(path, clips, seed):
    """Ten minutes of faint noise with a clip every 30 s or so. Returns each clip's start, end and label."""
    random, planted = np.random.default_rng(seed), []
    samples = 1e-3 * coloured_noise(random, 600 * RATE, RATE, seed % 3, 35)
    for slot, at in enumerate(random.permutation(len(clips))[:20]):
        sound, start = read(clips[at].path, RATE), int((30 * slot + random.uniform(5, 17)) * RATE)
        samples[start : start + len(sound)] += sound
        planted.append((start / RATE, (start + len(sound)) / RATE, clips[at].label))
    soundfile.write(path, samples, RATE, "FLOAT")
    return planted


def detection(data, scratch):
    yield (
        "ESC-10 fold",
        "labels a class",
        "found of 20",
        "events in the quiet",
        "further wrong events",
        "times real time",
        "known kept (%)",
        "unseen rejected (%)",
    )
    for per_class, (seed, (pool, test)) in product((3, 32), enumerate(splits(data, "esc10"))):
        few, planted = with_few_labels(pool, per_class, seed), _soundscape(scratch / "a.wav", test.clips, seed)
        model, events = earmark.train(few), []
        taken = seconds(lambda model=model, events=events: events.extend(earmark.detect(model, scratch / "a.wav")))
        meets = np.array([[e.start < end and e.end > start for start, end, _ in planted] for e in events])
        right = meets & np.equal.outer([e.label for e in events], [label for *_, label in planted])
        unseen = model.classes[seed::5] + model.classes[seed + 1 :: 5][:1]
        narrow = earmark.train(
            pool.having(f for f, c in zip(few.clips, pool.clips, strict=True) if c.label not in unseen)
        )
        _, confidence, familiar = judged(narrow, test)
        sure, is_new = (confidence >= SURE) * familiar, np.isin([clip.label for clip in test.clips], unseen)
        counts = right.any(0).sum(), (~meets.any(1)).sum(), (meets.any(1) & ~right.any(1)).sum()
        yield (
            seed + 1,
            per_class,
            *counts,
            round(600 / taken),
            round(100 * sure[~is_new].mean()),
            round(100 - 100 * sure[is_new].mean()),
        )


def distillation(data, scratch):
    yield "ESC-10 fold", "teacher (%)", "student (%)", "size (MB)", "seconds"
    for fold, (pool, test) in enumerate(islice(splits(data, "esc10"), 3), 1):
        teacher, out = earmark.train(few := with_few_labels(pool, 3, fold)), scratch / str(fold)
        taken = seconds(partial(earmark.distil, teacher, few, out))
        scores = judged(teacher, test)[0].mean(), earmark.evaluate(out, test).accuracy
        yield fold, *(100 * score for score in scores), sum(map(os.path.getsize, out.iterdir())) / 1e6, round(taken)
