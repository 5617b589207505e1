"""Field recordings: search by example, the labelling loop, and clean clips in noise."""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

import earmark
from benchmarks.common import command, seconds, splits, with_few_labels
from earmark.audio.decode import read
from earmark.data.clips import Clip, Corpus, classes_of, tidy_label
from earmark.data.files import audio_files
from earmark.data.reader import read_corpus
from earmark.figures import drawing
from earmark.labelling.review import in_order
from earmark.labelling.search import most_like, open_index
from earmark.tables import read_table


def marked_set(folder):
    """Its marks, and each recording's fold."""
    folds = {folder / row["path"]: row["fold"] for row in read_table(folder / "recordings.csv", ["path", "fold"])}
    return read_corpus(folder / "events.csv").clips, folds


def some_marks(marks, count, random):
    own = ([mark for mark in marks if mark.label == name] for name in classes_of(marks))
    return [each[at] for each in own for at in random.permutation(len(each))[:count]]


def searching(data, scratch):
    yield "examples", "of the ten best other recordings, holding the species (%)", "first search (s)", "second (s)"
    os.environ["EARMARK_CACHE"] = str(scratch)
    (marks, _), audio = marked_set(data / "nips4b"), data / "nips4b" / "audio"
    words = "search", audio, "--like", f"{marks[0].path}:{marks[0].start}-{marks[0].end}", "--out", scratch / "like.csv"
    first, second = (seconds(lambda: command(*words)) for _ in range(2))
    index, shares = open_index(read_corpus(audio), None, None, "cpu"), []
    for example in (examples := some_marks(marks, 4, np.random.default_rng(100))):
        found = dict.fromkeys(match.path for match in most_like(index, [example], 60) if match.path != example.path)
        holders = {mark.path for mark in marks if example.label in mark.labels}
        shares.append(np.mean([path in holders for path in list(found)[:10]]))
    del os.environ["EARMARK_CACHE"]
    yield len(examples), 100 * np.mean(shares), first, second


def _heard(marks, path, start, end):
    return tidy_label(*(mark.label for mark in marks if mark.path == path and mark.start < end and mark.end > start))


def _answer(marks, card):
    """As on the page: accepted, relabelled or rejected."""
    there = _heard(marks, card.path, card.start, card.end)
    return replace(card, offered=True, label=there, absent="" if card.label in there.split(";") else card.label)


def _by_search_and_review(marks, pool, known, answers):
    classes, index = classes_of(known), open_index(pool, None, None, "cpu")
    for example in known[:]:
        for match in most_like(index, [example], answers // 2 // len(classes), known):
            known.append(_answer(marks, Clip(match.path, example.label, start=match.start, end=match.end)))
    events = earmark.detect(earmark.train(pool.having(pool.clips + known)), [clip.path for clip in pool.clips])
    cards = [Clip(e.path, e.label, start=e.start, end=e.end, confidence=e.confidence) for e in events]
    queues = [in_order([card for card in cards if card.label == name], "sample") for name in classes]
    turns = [queue[turn] for turn in range(answers) for queue in queues if turn < len(queue)]
    return known + [_answer(marks, card) for card in turns[: answers + len(classes) - len(known)]]


def _at_random(marks, pool, known, answers, random):
    files = audio_files(pool)
    windows = [(path, float(at)) for path, file in files.items() for at in range(0, max(int(file.seconds) - 2, 1), 5)]
    drawn = (windows[at] for at in random.permutation(len(windows))[:answers])
    return known + [
        Clip(path, _heard(marks, path, at, at + 5) or "background", start=at, end=at + 5, somewhere=True)
        for path, at in drawn
    ]


def _folds(data, *names, only_first=False):
    """For each fold of each set that is there: its name, the marks outside the fold, those recordings, and the fold."""
    for folder in filter(Path.exists, (data / name for name in names)):
        marks, folds = marked_set(folder)
        for fold in sorted(set(folds.values()))[: 1 if only_first else None]:
            pool, test = ([path for path in folds if (folds[path] == fold) == held] for held in (False, True))
            checked = [*(Clip(path, "background") for path in test), *(m for m in marks if folds[m.path] == fold)]
            outside = [mark for mark in marks if folds[mark.path] != fold]
            yield folder.name, outside, Corpus(folder, list(map(Clip, pool))), Corpus(folder, checked)


def events(data, scratch):
    """Every fold is held out in turn. Few marks are drawn three times over."""
    yield "data", "marks a class", "segment F1", "event F1", "overlap F1"
    for name, count in [("nips4b", 5), ("nips4b", None), ("finch", 5)]:
        scores = []
        for (_, marks, pool, test), seed in product(_folds(data, name), range(700, 703 if count else 701)):
            known = some_marks(marks, count, np.random.default_rng(seed))
            model = earmark.train(pool.having(pool.clips + known), complete=not count)
            found = earmark.evaluate(model, test).detection
            scores.append([100 * found[measure] for measure in ("segment_f1", "event_f1", "overlap_f1")])
        yield name, count or "all", *np.mean(scores, 0)


def picture(data, scratch):
    """Draws the README's picture: the first held-out recording in which three species are marked."""
    yield "recording", "marks", "detections"
    [(_, marks, pool, test)] = _folds(data, "nips4b", only_first=True)
    model = earmark.train(pool.having(pool.clips + some_marks(marks, 5, np.random.default_rng(700))))
    by_path = {clip.path: [m for m in test.clips if m.path == clip.path and m.is_span] for clip in test.clips}
    path, true = next((path, own) for path, own in by_path.items() if len(classes_of(own)) == 3)
    found, samples = earmark.detect(model, path), read(path, 24_000)
    names = sorted({each.label for each in (*true, *found)})
    with drawing(9, 3.2) as (axes, drawn):
        levels = axes.specgram(samples + 1e-9, 256, Fs=24_000, noverlap=192, cmap="gray_r")[3]
        levels.set_clim(*np.quantile(np.asarray(levels.get_array()), [0.5, 0.999]))
        for row, name in enumerate(names):
            for spans, height, colour in [(true, -1100, "0.6"), (found, -1600, f"C{row}")]:
                own = [(span.start, span.end - span.start) for span in spans if span.label == name]
                axes.broken_barh(own, (height - 1400 * row, 450), color=colour)
        axes.set_yticks(
            [*(-1100 - 1400 * np.arange(len(names))), 4000, 8000, 12_000], [*names, "4 kHz", "8 kHz", "12 kHz"]
        )
        axes.set(ylim=(-500 - 1400 * len(names), 12_000), xlabel="seconds; true marks in grey, detections in colour")
    (Path(__file__).parents[1] / "docs" / "images" / "detections.png").write_bytes(drawn.png)
    yield path.name, len(true), len(found)


def _segment_f1(corpus, test):
    return 100 * earmark.evaluate(earmark.train(corpus), test).detection["segment_f1"]


def loop(data, scratch):
    """A simulated user, who answers from the true marks."""
    yield "data", "one mark a class (segment F1)", "and 100 windows at random", "and 100 by search and review"
    for name, marks, pool, test in _folds(data, "nips4b", only_first=True):
        first = some_marks(marks, 1, random := np.random.default_rng(100))
        ways = first, _at_random(marks, pool, first[:], 100, random), _by_search_and_review(marks, pool, first[:], 100)
        yield name, *(_segment_f1(pool.having(pool.clips + known), test) for known in ways)


def unmarked(data, scratch):
    yield "data, 5 marks a class", "with all recordings (segment F1)", "with the marks and 2 s round them"
    for name, marks, pool, test in _folds(data, "nips4b", only_first=True):
        known, cut = some_marks(marks, 5, np.random.default_rng(200)), []
        for number, mark in enumerate(known):
            rate, start = soundfile.info(mark.path).samplerate, max(mark.start - 2, 0)
            samples = read(mark.path, rate)[int(start * rate) : int((mark.end + 2) * rate)]
            soundfile.write(path := scratch / f"{name}-{number}.wav", samples, rate, "FLOAT")
            cut.append(Clip(path, mark.label, group=str(mark.path), start=mark.start - start, end=mark.end - start))
        yield name, _segment_f1(pool.having(pool.clips + known), test), _segment_f1(pool.having(cut), test)


def digits_in_noise(data, scratch):
    """Thirty digits by an unseen speaker, two seconds apart, over white noise 20 dB below their mean level."""
    yield "speaker", "found of 30", "wrong events"
    for seed, (pool, test) in enumerate(splits(data, "fsdd"), 100):
        random = np.random.default_rng(seed)
        model = earmark.train(with_few_labels(pool.having(pool.clips[::3]), 3, seed))
        clips = [test.clips[at] for at in random.permutation(len(test.clips))[:30]]
        sounds = [read(clip.path, 8000)[:12_000] for clip in clips]
        samples = random.normal(0, np.concatenate(sounds).std() / 10, 8000 * 62)
        for slot, sound in enumerate(sounds):
            samples[8000 * (2 * slot + 1) :][: len(sound)] += sound
        said = [(int((e.start + e.end) / 2 - 0.75) // 2, e.label) for e in earmark.detect(model, samples, rate=8000)]
        true = {(slot, clip.label) for slot, clip in enumerate(clips)}
        yield seed - 99, len(true.intersection(said)), sum(event not in true for event in said)
