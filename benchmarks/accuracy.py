"""The default recipe's accuracy and calibration, and the worth of `suggest`. Every fold is held out in turn."""

from dataclasses import replace

import numpy as np

import earmark
from benchmarks.common import LABELS_PER_CLASS, splits, with_few_labels, with_labels_of
from earmark.data.sounds import sounds_of
from earmark.inference.scoring import ClipScorer
from earmark.tasks.clip_scores import calibration_error

_STRANGERS = {"esc10": "fsdd", "fsdd": "urbansound8k-two-folds", "urbansound8k-two-folds": "fsdd"}


def judged(model, test):
    """Each test clip's correctness, confidence and familiarity."""
    sounds = sounds_of(test, model.rate)
    verdicts = ClipScorer(model, "cpu", "auto").judge(sounds)
    pairs = zip(verdicts, sounds, strict=True)
    return np.array([(model.classes[v.guess] == s.clip.label, v.confidence, v.familiar) for v, s in pairs], float).T


def clips(data, scratch):
    """Five label draws for every fold. Of FSDD's 2,500 training clips, every third is used."""
    return _accuracies(data, {"insectset32": (2, 999), "esc10": (3, 999), "urbansound8k-two-folds": (9,), "fsdd": (3,)})


def one_label(data, scratch):
    return _accuracies(data, dict.fromkeys(["insectset32", "esc10", "urbansound8k-two-folds", "fsdd"], (1,)))


def _accuracies(data, cases):
    yield "data", "labels a class", "accuracy (%)", "calibration error"
    for name, count in ((name, count) for name, counts in cases.items() for count in counts):
        seeds = range(500, 505 if 1 < count < 999 else 501 + (name.startswith("urban")))
        runs = [(pool.having(pool.clips[:: 3 if name == "fsdd" else 1]), test) for pool, test in splits(data, name)]
        right, confidence, _ = np.hstack(
            [judged(earmark.train(with_few_labels(pool, count, seed)), test) for pool, test in runs for seed in seeds]
        )
        yield name, count if count < 999 else "all", 100 * right.mean(), calibration_error(confidence, right)


def _skewed(pool, test, seed):
    """Classes shrunk geometrically in a random order, the last one ten times."""
    random = np.random.default_rng(seed)
    names = random.permutation(sorted({clip.label for clip in pool.clips}))
    share = {name: 10 ** (-rank / (len(names) - 1)) for rank, name in enumerate(names)}

    def thinned(corpus):
        own = {name: [clip for clip in corpus.clips if clip.label == name] for name in names}
        kept = (own[n][at] for n in names for at in random.permutation(len(own[n]))[: round(share[n] * len(own[n]))])
        return corpus.having(kept)

    return thinned(pool), thinned(test)


def default_recipe(data, scratch):
    yield "data", "labels a class", "pool", "accuracy (%)", "labels only (%)", "calibration error"
    for name, usual in LABELS_PER_CLASS.items():
        folds, strangers = list(splits(data, name)), next(splits(data, _STRANGERS[name]))[0].clips
        cases = [*((count, "plain") for count in sorted({1, 3, usual, 10})), (3, "skew 10"), (3, "a third foreign")]
        for count, kind in cases:
            full, alone = [], []
            for seed, (pool, test) in enumerate(folds * (3 if len(folds) < 5 else 1), 100):
                pool, test = _skewed(pool, test, seed) if kind == "skew 10" else (pool, test)
                clips = with_few_labels(pool, count, seed).clips
                labelled = [clip for clip in clips if clip.label]
                if kind == "a third foreign":
                    drawn = np.random.default_rng(0).permutation(len(strangers))[: (len(clips) - len(labelled)) // 2]
                    clips = clips[:] + [replace(strangers[at], label="") for at in drawn]
                full.append(judged(earmark.train(pool.having(clips)), test))
                alone.append(judged(earmark.train(pool.having(labelled)), test))
            right, confidence, _ = np.hstack(full)
            yield (
                name,
                count,
                kind,
                100 * right.mean(),
                100 * np.hstack(alone)[0].mean(),
                calibration_error(confidence, right),
            )


def labelling(data, scratch):
    yield "data", "30 suggested (%)", "30 at random (%)", "swaps among the top 15% (%)"
    for name in LABELS_PER_CLASS:
        suggested, drawn, caught, folds = [], [], [], list(splits(data, name))
        for seed, (pool, test) in enumerate(folds * (3 if len(folds) < 5 else 1)):
            random = np.random.default_rng(seed)
            picks = earmark.suggest(with_labels_of(pool, []), 30, seed=seed).clips
            chance = [pool.clips[at] for at in random.permutation(len(pool.clips))[:30]]
            for scores, known in [(suggested, picks), (drawn, chance)]:
                scores.append(judged(earmark.train(with_labels_of(pool, known)), test)[0].mean())
            classes, clips = sorted({clip.label for clip in pool.clips}), list(pool.clips)
            swapped = random.permutation(len(clips))[: len(clips) // 10]
            for at in swapped:
                clips[at] = replace(clips[at], label=str(random.choice([c for c in classes if c != clips[at].label])))
            top = {s.clip.path for s in earmark.suggest(pool.having(clips), 0).suspects[: len(clips) * 15 // 100]}
            caught.append(np.mean([clips[at].path in top for at in swapped]))
        yield name, *(100 * float(np.mean(each)) for each in (suggested, drawn, caught))
