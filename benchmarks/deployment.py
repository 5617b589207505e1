"""Prediction and detection: speed, memory, false alarms, and the distilled model."""

import os
import subprocess
import sys
from functools import partial
from itertools import islice, product

import numpy as np
import soundfile
import torch

import earmark
from benchmarks.accuracy import judged
from benchmarks.common import command, fresh_process, peak_mb, seconds, splits, with_few_labels
from earmark.audio.decode import read
from earmark.data.synthetic import coloured_noise
from earmark.inference.runner import SURE

RATE = 16000


def _trained(data, name, out):
    pool, test = next(splits(data, name))
    earmark.train(pool := with_few_labels(pool, 3, 0), out)
    return pool, test


def prediction(data, scratch):
    from transformers import AutoModel, WhisperFeatureExtractor

    yield "what", "beside", "theirs (s)", "earmark (s)"
    pool, test = _trained(data, "esc10", model := scratch / "model")
    paths = [clip.path for clip in pool.clips + test.clips]
    encoder, features = AutoModel.from_pretrained("openai/whisper-base").encoder, WhisperFeatureExtractor()

    @torch.no_grad()
    def usual():
        encoder(
            features([read(path, RATE) for path in paths[:8]], sampling_rate=RATE, return_tensors="pt").input_features
        )

    theirs = seconds(usual, 2) * len(paths) / 8
    yield (
        "`predict`, 400 clips",
        "transformers, Whisper alone, scaled from 8",
        theirs,
        seconds(lambda: command("predict", model, *paths)),
    )
    importing = seconds(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True), 3)
    yield "`predict`, one clip", "importing torch", importing, seconds(lambda: command("predict", model, paths[0]), 3)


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


def memory(data, scratch):
    yield "hours of audio, compact model", "peak memory (MB)", "times real time"
    pool, test = next(splits(data, "esc10"))
    earmark.train(pool, scratch / "model", method="supervised", settings={"steps": 300})
    _soundscape(scratch / "part.wav", test.clips, 0)
    part = soundfile.read(scratch / "part.wav")[0].clip(-1, 1)
    for hours in (1, 10):
        with soundfile.SoundFile(scratch / "long.wav", "w", RATE, 1) as file:
            for _ in range(6 * hours):
                file.write(part)
        peak, taken = fresh_process(_detect_alone, scratch)
        yield hours, round(peak), round(3600 * hours / taken)


def _detect_alone(folder):
    taken = seconds(lambda: earmark.detect(folder / "model", folder / "long.wav", folder / "events.csv"))
    return peak_mb(), taken


def distillation(data, scratch):
    yield "ESC-10 fold", "teacher (%)", "student (%)", "size (MB)", "seconds"
    for fold, (pool, test) in enumerate(islice(splits(data, "esc10"), 3), 1):
        teacher, out = earmark.train(few := with_few_labels(pool, 3, fold)), scratch / str(fold)
        taken = seconds(partial(earmark.distil, teacher, few, out))
        scores = judged(teacher, test)[0].mean(), earmark.evaluate(out, test).accuracy
        yield fold, *(100 * score for score in scores), sum(map(os.path.getsize, out.iterdir())) / 1e6, round(taken)
