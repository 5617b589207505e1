"""Detectors: what labels mean, learning from them, and scoring against references."""

import json
import subprocess

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch
from helpers import (
    CLASSES,
    COMMAND,
    RATE,
    TINY,
    read_rows,
    real_data,
    seeded,
    sound,
    soundscape,
    study_file,
    tone,
    write,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import earmark
from earmark.audio.windows import slide, stitched, window_starts
from earmark.augmentations import Occlusion, Pool, Speed, TimeShift, TimeStretch, Warp
from earmark.data.annotations import PRESENT, frame_states, recordings_of
from earmark.data.clips import Clip, Corpus
from earmark.data.reader import read_corpus
from earmark.data.splits import keep_labels
from earmark.learners.fitting import describe
from earmark.learners.frames.grid import choose_hop, mark_seconds, rate_for_bands
from earmark.learners.frames.logistic import Evidence, fit_head
from earmark.learners.frames.pasting import paste
from earmark.learners.frames.preparation import prepare_timeline
from earmark.learners.gradient.batches import moved_targets
from earmark.learners.recipe_files import resolve
from earmark.methods import Method
from earmark.networks import Network
from earmark.networks.base import FrameNet
from earmark.tasks import task_of
from earmark.tasks.event_scores import Searched, detection_scores
from earmark.tasks.events import Span, events_in


def row(label, start=0, end=None, **more):
    return Clip("a.wav", label, start=start, end=end, **more)


@pytest.mark.parametrize(
    ("rows", "complete", "owl", "wren"),
    [
        ([row("owl")], False, "ssss", "----"),
        ([row("owl", 1, 2)], False, "?#??", "????"),
        ([row("owl", 1, 2)], True, "-#--", "----"),
        ([row("background", 2, 4), row("wren", 3, 4)], False, "??--", "??-#"),
        ([row("owl"), row("", 0, 1, absent="owl")], False, "-sss", "----"),
        ([row("wren", 0, 2, somewhere=True)], False, "--??", "ss??"),
    ],
)
def test_what_each_kind_of_label_says(rows, complete, owl, wren):
    [recording] = recordings_of(rows, complete=complete)
    states = frame_states(recording.annotations, ["owl", "wren"], 1, 4)
    assert ["".join("?-s#"[state] for state in column) for column in states.T] == [owl, wren]


@pytest.mark.parametrize(
    ("rows", "task"),
    [
        ([row("a"), row("b")], "one-label"),
        ([row("a", 0, 5), row("b", 10, 15)], "one-label"),
        ([row("a"), row("")], "several-labels"),
        ([row("a;b"), row("b")], "several-labels"),
        ([row("a", 0.3, 1.3), row("b", 2.2, 3.2)], "events"),
        ([row("a", 0, 5)], "events"),
    ],
)
def test_the_data_decides_the_task(rows, task):
    assert task_of(rows).name == task


def test_the_resolution_and_band_follow_the_marks():
    assert [choose_hop(32_000, [seconds]) for seconds in (0.004, 0.06, 30)] == [40, 320, 2560]
    assert rate_for_bands(48_000, recordings_of([row("rumble", 1, 5, band=(10, 200))])) == 1500


@given(length=st.integers(1, 2000), step=st.integers(1, 9), margin=st.integers(0, 3), block=st.integers(1, 500))
def test_overlapping_windows_give_each_frame_once(length, step, margin, block):
    window, hop = 16 * step, (16 - 2 * margin) * step
    cuts = list(slide(np.split(np.zeros(length, "f"), range(block, length, block)), window, hop))
    assert [start for start, _ in cuts] == window_starts(length, window, hop)
    times = ((start, len(samples), start + step * np.arange(16)) for start, samples in cuts)
    frames = np.concatenate(list(stitched(times, step, margin)))
    assert abs(frames - step * np.arange(len(frames))).max() <= step / 2 and abs(len(frames) - length / step) <= 1


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=40), st.lists(st.integers(0, 40)))
def test_events_are_the_runs_over_the_threshold_however_scores_arrive(scores, cuts):
    scores = np.array(scores)
    events = sorted(events_in(np.split(scores, sorted(cuts)), [0.3, 0.7], "ab", 1))
    assert events == sorted(events_in([scores], [0.3, 0.7], "ab", 1))
    covered = np.zeros(scores.shape, bool)
    for start, end, label, peak in events:
        covered[start:end, "ab".index(label)] = True
        assert peak == scores[start:end, "ab".index(label)].max()
    assert (covered == (scores >= [0.3, 0.7])).all()


@pytest.mark.parametrize("seed", range(4))
def test_scores_match_sed_eval(seed):
    import sed_eval

    random, searched = np.random.default_rng(seed), []
    segments = sed_eval.sound_event.SegmentBasedMetrics(["a", "b"], time_resolution=1.0)
    events = sed_eval.sound_event.EventBasedMetrics(["a", "b"], t_collar=0.2, percentage_of_length=0.5)
    for _ in range(3):
        true = [Span(at, at + random.uniform(0.1, 3), "ab"[n % 2]) for n, at in enumerate(random.uniform(1, 25, 12))]
        moved = [
            (span.start + random.normal(0, 0.2), span.end + random.normal(0, 0.4), span.label) for span in true * 2
        ]
        said = [Span(start, max(end, start + 0.05), label) for start, end, label in moved[4:18]]
        searched.append(Searched(30, true, said, np.zeros((30, 2))))
        lists = [
            [{"filename": "x", "onset": a, "offset": b, "event_label": c} for a, b, c, _ in side]
            for side in (true, said)
        ]
        segments.evaluate(*lists)
        events.evaluate(*lists)
    for name, ours in detection_scores(searched, ["a", "b"])[1].items():
        for kind, metrics in {"segment": segments, "event": events}.items():
            theirs = metrics.results_class_wise_metrics()[name]["f_measure"]
            expected = [theirs[key] for key in ("precision", "recall", "f_measure")]
            assert [ours[f"{kind}_{key}"] for key in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_false_alarms_and_average_precision_by_hand():
    peaks = np.array([[0.9], [0.8], [0.7], [0.1]])
    said = [Span(0.2, 0.4, "a"), Span(1.1, 1.2, "a")]
    mean, _ = detection_scores([Searched(1800, [Span(0, 0.5, "a"), Span(2, 3, "a")], said, peaks)], ["a"])
    assert (mean["false_alarms_an_hour"], mean["average_precision"]) == pytest.approx((2, (1 + 2 / 3) / 2))


def test_the_logistic_head_matches_scikit_learn():
    rows = torch.randn(300, 6, generator=seeded())
    truth = (rows @ torch.arange(6.0) + 3 * torch.randn(300, generator=seeded(1)) > 1).float()[:, None]
    ours = fit_head([Evidence([rows[None]], torch.arange(300), truth / 300, (1 - truth) / 300)], [1.0], 0.01)[:, 0]
    theirs = LogisticRegression(alpha=3, fit_intercept=False).fit(np.c_[rows, np.full(300, 2)], truth[:, 0]).coef_[0]
    np.testing.assert_allclose(ours, theirs * [1, 1, 1, 1, 1, 1, 2], atol=5e-3)


@pytest.mark.parametrize(
    "transform", [TimeShift(), Speed(), TimeStretch(), Occlusion(max_share=0.6), Warp(max_band_shift=0)]
)
def test_origins_say_where_an_augmentation_puts_the_sound(transform):
    clips = torch.zeros(8, 8000)
    clips[:, 3000:4500] = torch.from_numpy(tone(900, 1500 / RATE))
    given = clips.abs()[:, None].repeat(1, 2, 1) if transform.domain == "features" else clips
    moved = transform(given, rate=RATE, generator=seeded()).reshape(8, -1, 8000)[:, 0]
    origins = transform.origins(given, 8000, seeded())
    heard, expected = (
        x.unflatten(1, (-1, 100)).amax(2) > 0.15 for x in (moved.abs(), ((origins >= 3000) & (origins < 4500)).float())
    )
    assert (heard != expected).sum(1).max() <= 4 and (expected != expected[0]).any()


def test_labels_move_with_the_audio():
    features, targets = torch.zeros(6, 3, 64), torch.zeros(6, 33, 1, 2)
    features[..., 20:30], targets[:, 10:15, 0, 1] = 1, 1
    origins = Pool(transforms=["time-shift", "speed"], pick="all").origins(features, seeded())
    sounds = features[:, 0].gather(1, origins.clamp_min(0)) * (origins >= 0)
    assert moved_targets(targets, origins)[:, :-1, 0, 1].equal(sounds[:, 1::2]) and not sounds.equal(features[:, 0])


@pytest.mark.parametrize("network", Network.registry)
def test_every_network_scores_frames(network):
    frames = FrameNet(Network.create(network).build(16, 3), 64)
    levels = -40 * torch.rand(2, 16, 128, generator=seeded())
    assert frames(levels).shape == (2, 64, 3) and frames(levels).std(1).min() > 0


def test_a_box_is_pasted_without_what_lies_outside_its_band(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.002, 20 * RATE)
    samples[2 * RATE :][: RATE // 2] += tone(400) + tone(2400)
    path, rises = write(tmp_path / "a.wav", samples), []
    for band in (None, (2000, 2800)):
        corpus = Corpus(tmp_path, [Clip(path, "high", start=2, end=2.5, band=band)])
        features, timeline = prepare_timeline(corpus, resolve("scratch", {}, corpus))
        levels = features.build(RATE)(timeline.waveforms(range(len(timeline.starts))))
        torch.manual_seed(0)
        pasted = paste(timeline, levels, (timeline.states == PRESENT).float(), torch.zeros(len(timeline.places)), 20)
        rises.append([part.amax((1, 2)).median() + 60 for part in pasted.levels.chunk(2, 1)])
    assert min(*rises[0], rises[1][1]) > 40 > rises[1][0]


def test_accepted_offers_do_not_say_where_events_end(tmp_path):
    path = write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.01, 20 * RATE))
    offers = [Clip(path, name, start=at, end=at + 0.2, offered=True) for at in (8, 12) for name in ("owl", "wren")]
    corpus = Corpus(tmp_path, [Clip(path, "owl", start=2, end=4), *offers])
    assert mark_seconds(recordings_of(corpus.clips, complete=False)) == pytest.approx({"owl": 2, "wren": 0.2})
    timeline = prepare_timeline(corpus, resolve("scratch", {}, corpus))[1]
    step = timeline.grid.step_seconds
    assert np.multiply(timeline.usual_frames, step) == pytest.approx([2, 0.2], abs=2 * step)
    assert timeline.beside_marks()[int(6 / step) :].any(0).tolist() == [False, True]


def test_a_classifier_of_clean_clips_finds_them_in_noise(model):
    random, samples = np.random.default_rng(0), np.zeros((18, 2 * RATE))
    samples[:, RATE:][:, : RATE // 2] = [sound(name, random) for name in CLASSES * 6]
    events = earmark.detect(model, samples.flatten() + random.normal(0.1, 0.02, samples.size), rate=RATE)
    assert [(round(e.start), e.label) for e in events] == [
        (2 * slot + 1, name) for slot, name in enumerate(CLASSES * 6)
    ]
    [hiss] = earmark.predict(model, np.random.default_rng(0).normal(size=RATE), rate=RATE)
    assert hiss.why == "unlike the training clips"


def test_a_detector_learns_from_some_of_the_marks(detector, fully_marked):
    found = earmark.evaluate(detector, fully_marked)
    assert found.detection["event_f1"] > 0.9 and found.detection["marks"] == 27
    assert "at least" in describe(earmark.load(detector).record.assessment), "unmarked events are not false alarms"


def test_one_mark_a_class_is_enough(marked, fully_marked, encoder):
    corpus = read_corpus(marked)
    few = corpus.having(keep_labels(corpus.clips, np.random.default_rng(0), share=1, per_class=1))
    model = earmark.train(few, settings=encoder | {"pasted": 24})
    assert earmark.evaluate(model, fully_marked).detection["segment_f1"] > 0.5 and "too few" in describe(
        model.record.assessment
    )


def test_thresholds_trade_precision_for_recall_and_scores_are_written(detector, fully_marked, tmp_path):
    seconds = [
        sum(e.end - e.start for e in earmark.detect(detector, fully_marked, threshold=t)) for t in (0.01, 0.5, 0.99)
    ]
    assert seconds[0] > seconds[1] > seconds[2]
    events = earmark.detect(detector, fully_marked / "0.wav", threshold={"low": 1}, scores=tmp_path / "s.csv")
    rows = read_rows(tmp_path / "s.csv")
    assert {event.label for event in events} == {"high", "pulses"} and len(rows) == 750
    assert max(float(row["high"]) for row in rows) == pytest.approx(
        max(e.confidence for e in events if e.label == "high"), abs=1e-3
    )


def test_overlapping_sounds_are_both_found_and_silence_and_an_offset_are_not(detector, tmp_path):
    soundscape(tmp_path / "a.wav", 10, np.random.default_rng(0), every=10)
    samples = soundfile.read(tmp_path / "a.wav")[0]
    samples[4 * RATE :][: RATE // 2] += (tone(400) + tone(2400)) / 3
    for offset in (0, 0.2):
        assert {event.label for event in earmark.detect(detector, samples + offset, rate=RATE)} == {"high", "low"}
    assert earmark.predict(detector, samples, rate=RATE)[0].label == "high;low"
    assert earmark.predict(detector, np.zeros(RATE), rate=RATE)[0].label == "background"


def test_a_stream_and_standard_input_give_the_files_events(detector, fully_marked):
    path, taken = fully_marked / "0.wav", []
    samples, whole = soundfile.read(path, dtype="int16")[0], earmark.detect(detector, path)
    blocks = (taken.append(block) or block for block in np.split(samples, 30))
    live = earmark.listen(detector, blocks, rate=RATE)
    first = next(live)
    assert len(taken) < 30 and sorted((e.start, e.label) for e in (first, *live)) == sorted(
        (e.start, e.label) for e in whole
    )
    for content, options in [(path.read_bytes(), []), (samples.tobytes(), ["--rate", "8000"])]:
        lines = subprocess.check_output([*COMMAND, "detect", detector, "-", *options], input=content).splitlines()
        assert [line.split(b",")[3].decode() for line in lines[1:]] == [event.label for event in whole]


def test_one_class_and_labels_with_no_times_are_enough(marked, fully_marked, encoder, tmp_path):
    corpus, settings, random = read_corpus(marked), encoder | {"pasted": 24}, np.random.default_rng(0)
    one = earmark.train(corpus.having(clip for clip in corpus.clips if clip.label in ("", "high")), settings=settings)
    assert one.classes == ["high"] and earmark.evaluate(one, fully_marked).per_class["high"]["event_f1"] > 0.8
    planted = {tmp_path / f"{n}.wav": soundscape(tmp_path / f"{n}.wav", 4, random) for n in range(24)}
    tags = [{"path": path, "label": [name for *_, name in own]} for path, own in planted.items()]
    weak = earmark.train(tags, settings=settings)
    assert weak.task == "several-labels" and earmark.evaluate(weak, tags).macro_f1 > 0.9
    assert earmark.evaluate(weak, fully_marked).detection["segment_f1"] > 0.7


@pytest.mark.parametrize("method", Method.registry)
def test_every_method_learns_events_and_runs_on_tags(marked, fully_marked, method):
    small = {"batch_size": 8, "width": 4, "bands": 16, "clip_seconds": 1.3, "learning_rate": 0.02}
    model = earmark.train(marked, method=method, settings=small | {"steps": 100})
    assert earmark.evaluate(model, fully_marked).detection["average_precision"] > 0.7
    tags = [{"path": marked / f"{n}.wav", "label": label} for n, label in enumerate(["high;low", "low", None])]
    assert earmark.train(tags, method=method, settings=small | TINY | {"mixup": True}).task == "several-labels"


def test_a_study_compares_detectors(fully_marked, tmp_path):
    text = 'settings = { steps = 3, width = 4, labels_per_class = 3 }\naxes.method = ["supervised", "mean-teacher"]'
    done = earmark.study(study_file(tmp_path, text), fully_marked, tmp_path / "out")
    assert not done.failures and "segment F1" in (tmp_path / "out" / "report.html").read_text()
    assert [row["labels"] for row in read_rows(tmp_path / "out" / "scores.csv")] == [
        str(n) for n in done.to_pandas().labels
    ]
    assert len(earmark.compare(tmp_path / "out" / "scores.csv").systems) == 2


def test_a_distilled_and_an_exported_detector(detector, marked, fully_marked, tmp_path):
    settings = {"steps": 120, "batch_size": 8, "width": 4, "bands": 16, "learning_rate": 0.02}
    earmark.distil(detector, marked, tmp_path / "small", settings=settings)
    assert earmark.evaluate(tmp_path / "small", fully_marked).detection["segment_f1"] > 0.8
    samples = soundfile.read(fully_marked / "0.wav", dtype="float32")[0]
    for model in (detector, tmp_path / "small"):
        session = onnxruntime.InferenceSession(earmark.export(model, tmp_path / "m.onnx"))
        assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES
        for clip in (samples, samples[:5001], 0 * samples[:9000]):
            earmark.detect(model, clip, rate=RATE, scores=tmp_path / "s.csv", precision="float32")
            expected = [[float(row[name]) for name in CLASSES] for row in read_rows(tmp_path / "s.csv")]
            np.testing.assert_allclose(session.run(None, {"waveform": clip[None]})[0][0], expected, atol=3e-3)


def test_the_default_recipe_on_real_song():
    """Downloads the default encoder."""
    corpus = read_corpus(real_data("finch/events.csv"))
    paths = sorted({clip.path for clip in corpus.clips})
    train, test = ([clip for clip in corpus.clips if clip.path in own] for own in (paths[:6], paths[-2:]))
    model = earmark.train(corpus.having(keep_labels(train, np.random.default_rng(0), share=1, per_class=5)))
    assert earmark.evaluate(model, corpus.having(test)).detection["overlap_f1"] > 0.85
