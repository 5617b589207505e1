import json
import shutil
import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import onnxruntime
import pytest
import soxr
import torch
from helpers import CLASSES, RATE, TINY, read_rows, sound, write
from hypothesis import given
from hypothesis import strategies as st

import earmark
from earmark import EarmarkError
from earmark.data.reader import read_corpus
from earmark.data.synthetic import coloured_noise
from earmark.inference.hits import Hit, merged
from earmark.tasks.clip_scores import scores

PLANTED = [(2.0, "high"), (5.3, "low"), (9.1, "pulses"), (13.6, "high")]


def recording(path):
    """The last sound ends with the file, in a partial window."""
    random = np.random.default_rng(3)
    samples = random.normal(0, 0.003, int(14.1 * RATE))
    for start, name in PLANTED:
        samples[round(start * RATE) :][: RATE // 2] = sound(name, random)
    return write(path, samples)


def test_scores_by_hand():
    found = scores(list("aaabbc"), list("aabbba"), list("abcd"))
    assert found.confusion == [[2, 1, 0, 0], [0, 2, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert found.per_class["b"] == pytest.approx({"precision": 2 / 3, "recall": 1, "f1": 0.8, "support": 2})
    assert (found.accuracy, found.macro_f1) == pytest.approx((4 / 6, (2 / 3 + 0.8 + 0) / 3))


def test_level_rate_channels_and_type_do_not_change_the_answer(model):
    clip = sound("pulses", np.random.default_rng(0))
    [plain] = earmark.predict(model, clip, rate=RATE)
    same = [
        clip / 1000,
        torch.from_numpy(clip),
        np.stack([clip, clip]),
        np.stack([clip] * 2, 1),
        (clip * 2**15).astype(np.int16),
    ]
    for found in [
        *earmark.predict(model, same, rate=RATE),
        *earmark.predict(model, soxr.resample(clip, RATE, 44100), rate=44100),
    ]:
        assert (found.label, found.confidence) == ("pulses", pytest.approx(plain.confidence, abs=0.01))
    assert earmark.embed(model, same, rate=RATE).shape[0] == len(same)
    with pytest.raises(EarmarkError, match="rate"):
        earmark.predict(model, clip)


def test_predict_skips_bad_files_marks_strangers_and_spares_tables(model, held_out, tmp_path, caplog):
    folder, out = shutil.copytree(held_out / "low", tmp_path / "clips"), tmp_path / "out.csv"
    (folder / "low2-broken.wav").write_text("x")
    write(folder / "z-silence.wav", np.zeros(RATE))
    earmark.predict(model, folder, out, unsure=True)
    rows = read_rows(out)
    assert [row["label"] for row in rows[:-1]] == ["low"] * 6 and "low2-broken.wav" in caplog.text
    assert rows[-1]["unsure"] == "yes" and sum(row["unsure"] == "no" for row in rows) >= 5
    before = out.read_text()
    with pytest.raises(EarmarkError, match="No usable audio"):
        earmark.predict(model, folder / "low2-broken.wav", out, unsure=True)
    assert out.read_text() == before and not list(tmp_path.glob("out.csv.*"))
    out.write_text("path,label\nmine.wav,dog\n")
    with pytest.raises(EarmarkError, match="your own work"):
        earmark.predict(model, folder, out)


def test_evaluate_says_what_was_trained_on(model, corpus, held_out, tmp_path, caplog):
    data = shutil.copytree(held_out, tmp_path / "data")
    shutil.copy(corpus / "low" / "low0.wav", data / "low" / "renamed.wav")
    result = earmark.evaluate(model, data, picture=tmp_path / "c.png")
    assert (result.trained_on, result.clips) == (1, 19) and "trained on 1 of these 19" in caplog.text
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    said = earmark.predict(model, data)
    right = [each.label == each.path.parent.name for each in said if not each.unsure]
    expected = {"threshold": 0.5, "kept": len(right) / 19, "precision": np.mean(right), "recall": sum(right) / 19}
    assert result.by_threshold[2] == pytest.approx(expected)


def test_detect_finds_what_was_planted(model, tmp_path):
    events = earmark.detect(model, recording(tmp_path / "a.wav"))
    assert [event.label for event in events] == [name for _, name in PLANTED]
    assert [event.start for event in events] == pytest.approx([start for start, _ in PLANTED], abs=0.25)
    assert events[-1].end == pytest.approx(14.1, abs=1 / RATE)
    assert {event.label for event in earmark.detect(model, tmp_path / "a.wav", background=["high"])} == {
        "low",
        "pulses",
    }


@pytest.mark.parametrize("slope", [None, 0, 1, 2])
def test_silence_and_steady_noise_give_no_event(model, tmp_path, slope):
    samples = (
        np.zeros(20 * RATE) if slope is None else coloured_noise(np.random.default_rng(9), 20 * RATE, RATE, slope) / 9
    )
    assert earmark.detect(model, write(tmp_path / "a.wav", samples)) == []


@pytest.mark.parametrize("name", ["a.txt", "a.selections.txt"])
def test_raven_and_audacity_files_read_back_as_labels(model, tmp_path, name):
    events = earmark.detect(model, recording(tmp_path / "a.wav"), tmp_path / name)
    clips = read_corpus(tmp_path / name).clips
    assert [(clip.label, clip.start) for clip in clips] == [(e.label, pytest.approx(e.start, abs=1e-3)) for e in events]


def test_detect_holds_no_more_of_a_longer_recording(model, tmp_path):
    loaded, peaks = earmark.load(model), []
    for minutes in (3, 12):
        path = write(tmp_path / "a.flac", np.zeros(minutes * 60 * RATE, np.int16))
        tracemalloc.start()
        earmark.detect(loaded, path, overlap=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@given(st.lists(st.none() | st.tuples(st.sampled_from("ab"), st.floats(0.5, 1)), max_size=30))
def test_merging_keeps_the_strongest_run_and_never_overlaps_a_class(windows):
    hits = [
        heard and Hit(heard[0], 5 * n, 5 * n + 10, 5 * n + 10, heard[1], heard[1]) for n, heard in enumerate(windows)
    ]
    events = list(merged((5 * n, hit) for n, hit in enumerate(hits)))
    assert bool(events) == any(windows) and [e.start for e in events] == sorted(e.start for e in events)
    for label in "ab":
        own = [event for event in events if event.label == label]
        assert all(one.end < other.start for one, other in pairwise(own))


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "scratch", "settings": TINY | {"features": "mfcc"}},
        {"recipe": "cheifa2022", "settings": TINY | {"ensemble": True, "network": "raw"}},
        {"recipe": "default", "settings": {}},
        {"recipe": "default", "method": "supervised", "settings": TINY | {"fine_tune": True}},
    ],
    ids=["scratch", "paper", "default", "fine-tuned"],
)
def test_an_export_agrees_with_predict_at_any_length(corpus, encoder, tmp_path, options):
    settings = options["settings"] | (encoder if options["recipe"] == "default" else {})
    model, random = earmark.train(corpus, **options | {"settings": settings}), np.random.default_rng(0)
    session = onnxruntime.InferenceSession(earmark.export(model, tmp_path / "m.onnx"))
    notes = session.get_modelmeta().custom_metadata_map
    assert (json.loads(notes["classes"]), int(notes["sample_rate"])) == (CLASSES, model.rate)
    long = np.concatenate(
        [sound(name, random, model.rate) * gain for name, gain in zip(CLASSES, [1, 0.3, 2], strict=True)]
    )
    for clip in [long[:9], long[: model.window], long[: model.window + 5], long[:-900], np.zeros(500, np.float32)]:
        [expected] = earmark.predict(model, clip, rate=model.rate, precision="float32")
        [[found]] = session.run(None, {"waveform": clip[None]})
        scale = 0.01 if expected.why == "unlike the training clips" else 1
        assert found.tolist() == pytest.approx([scale * p for p in expected.probabilities.values()], abs=2e-3)
    assert found.max() <= 0.01, "silence is no class"
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()


def test_an_export_runs_without_torch(model, tmp_path):
    earmark.export(model, tmp_path / "m.onnx")
    program = (
        "import sys, numpy, onnxruntime; clips = numpy.sin(numpy.arange(9000) * [[0.31], [1.88]]).astype('f');"
        "print(onnxruntime.InferenceSession('m.onnx').run(None, {'waveform': clips})[0].argmax(1), "
        "'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "[1 0] False\n"


def test_a_student_learns_from_unlabelled_clips_alone(model, corpus, held_out, tmp_path):
    earmark.distil(model, corpus / "unlabelled", tmp_path / "small", settings={"steps": 100, "batch_size": 12})
    assert earmark.evaluate(tmp_path / "small", held_out).accuracy > 0.85
    assert sum(path.stat().st_size for path in (tmp_path / "small").iterdir()) < 2e6
