"""Whether the accuracy that `train` prints holds on a fold that it never saw."""

import numpy as np
import soundfile

import earmark
from benchmarks.accuracy import judged
from benchmarks.common import splits, with_few_labels
from earmark.audio.decode import read
from earmark.data.clips import Clip
from earmark.data.reader import read_corpus

SETS = ("esc10", "fsdd", "urbansound8k-two-folds", "insectset32")


def _few_sources(pool, sources, count, random):
    """Up to four slices from each of a few sources in every class, as class folders with nothing unlabelled."""
    kept = []
    for label in sorted({clip.label for clip in pool.clips}):
        own = [clip for clip in pool.clips if clip.label == label]
        for source in list(dict.fromkeys(sources[own[at].path] for at in random.permutation(len(own))))[:count]:
            kept += [clip for clip in own if sources[clip.path] == source][:4]
    return pool.having(kept)


def _long_recordings(corpus, sources, folder):
    """The slices of each source end to end in one file, labelled as windows of 4 s."""
    clips = []
    for number, source in enumerate(dict.fromkeys(sources[clip.path] for clip in corpus.clips)):
        own, path = [clip for clip in corpus.clips if sources[clip.path] == source], folder / f"{number}.wav"
        soundfile.write(path, np.concatenate([np.resize(read(clip.path, 22_050), 88_200) for clip in own]), 22_050)
        clips += [Clip(path, clip.label, start=4.0 * at, end=4.0 * at + 4) for at, clip in enumerate(own)]
    return corpus.having(clips)


def runs(data, scratch, first_seed):
    for name in SETS:
        folds = list(splits(data, name))
        sources = {clip.path: clip.group for clip in read_corpus(data / name / "clips.csv").clips}
        layouts = ["table", "folders"] + ["few sources", "long recordings"] * name.startswith("urban")
        for seed, (layout, count) in enumerate(((a, b) for a in layouts for b in (2, 3, 5, 10)), first_seed):
            pool, test = folds[seed % len(folds)]
            pool = pool.having(pool.clips[:: 3 if name == "fsdd" else 1])
            corpus = with_few_labels(pool, count, seed)
            if layout == "folders":
                corpus = pool.having(clip for clip in corpus.clips if clip.label)
            elif layout != "table":
                corpus = _few_sources(pool, sources, min(count, 4), np.random.default_rng(seed))
                corpus = _long_recordings(corpus, sources, scratch) if layout == "long recordings" else corpus
            model = earmark.train(corpus, seed=seed)
            yield name, layout, count, model.record.assessment, judged(model, test)[0].mean()


def held_out(data, scratch):
    yield "data", "runs", "with an estimate", "interval holds (%)", "mean gap (points)", "mean lean (points)"
    done = [run for first_seed in (1000, 2001) for run in runs(data, scratch, first_seed)]
    for name in (*SETS, "all"):
        own = [(found, true) for data_set, _, _, found, true in done if name in (data_set, "all")]
        made = [(found, true) for found, true in own if found["accuracy"] is not None]
        holds = [found["interval"][0] <= true <= found["interval"][1] + 1e-9 for found, true in made]
        gaps = 100 * np.array([found["accuracy"] - true for found, true in made])
        yield name, len(own), len(made), 100 * np.mean(holds), abs(gaps).mean(), gaps.mean()
