import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import real_data, seeded, sound, tone, write
from scipy.stats import binomtest
from sklearn.neighbors import NearestNeighbors
from torch.nn.functional import normalize

import earmark
from earmark.data.reader import read_corpus
from earmark.data.splits import keep_labels
from earmark.embeddings.neighbours import nearest
from earmark.learners.propagation.assessment import describe
from earmark.learners.propagation.cross_validation import Points, cross_validate
from earmark.learners.propagation.spreading import Propagation, Spreading, part_weights
from earmark.model.fitted import Whitening
from earmark.tasks.clip_scores import calibration_error, independent_size, wilson_interval


def blobs(sizes, spread, width=32, seed=0):
    truth = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    centres = normalize(torch.randn(len(sizes), width, generator=seeded(seed)))
    return normalize(centres[truth] + spread * torch.randn(len(truth), width, generator=seeded(seed + 1))), truth


def few(truth, per_class):
    rank = torch.arange(len(truth)) - torch.searchsorted(truth, truth)
    return torch.where(rank < per_class, truth, -1)


@pytest.mark.parametrize(("size", "recall"), [(500, 0.999), (8000, 0.9)])
def test_neighbours_match_an_exact_search(size, recall):
    torch.manual_seed(0)
    points, _ = blobs([size // 20] * 20, 0.1)
    exact = NearestNeighbors(n_neighbors=10).fit(points).kneighbors()[1]
    assert (
        np.mean([len({*a} & {*b}) / 10 for a, b in zip(nearest(points, 10)[1].tolist(), exact, strict=True)]) > recall
    )


@pytest.mark.parametrize("sizes", [[150] * 2, [30] * 50, [300, 100, 30, 20, 10]])
def test_unlabelled_points_help(sizes):
    torch.manual_seed(0)
    points, truth = blobs(sizes, {2: 0.45, 5: 0.25, 50: 0.17}[len(sizes)])
    labels = few(truth, 2)
    propagation = Propagation(points, labels, len(sizes), Spreading(neighbours=10))
    with_them, alone = (
        (propagation.head(used)(points).argmax(1) == truth).float().mean() for used in (labels > -2, labels >= 0)
    )
    assert with_them > alone + 0.02


def test_the_labels_choose_the_view():
    (telling, truth), (idle, _) = blobs([20] * 5, 0.1), blobs([100], 1.0, seed=7)
    assert part_weights([idle, telling], few(truth, 4))[1] > 0.7
    assert part_weights([idle, telling], few(truth, 1))[1] > 0.7, "the unlabelled points gather round single labels"


def test_cross_validation_is_not_fooled_by_groups():
    points, groups = blobs([4] * 40, 0.01)
    by_clip, by_group = (
        cross_validate(Points([points]), groups % 2, each, Spreading()) for each in (np.arange(160), groups.numpy())
    )
    assert (by_clip.outputs.argmax(1) == by_clip.truth).float().mean() > 0.95
    assert (by_group.outputs.argmax(1) == by_group.truth).float().mean() < 0.7


def test_intervals_and_calibration():
    right = np.arange(40) < 30
    assert wilson_interval(0.75, independent_size(right, np.arange(40))) == pytest.approx(
        tuple(binomtest(30, 40).proportion_ci(method="wilson"))
    )
    assert 4 <= independent_size(right, np.arange(40) // 10) < 8
    one_wrong, all_right = (independent_size(np.arange(40) < n, np.arange(40) // 20) for n in (39, 40))
    assert one_wrong == pytest.approx(all_right, rel=0.1), "with two groups, one answer must not move the interval"
    assert calibration_error([0.95, 0.95, 0.55, 0.55], [1, 0, 1, 1]) == pytest.approx((0.9 + 0.9) / 4)


def test_part_weights_do_not_see_the_held_out_labels():
    torch.manual_seed(0)
    labels, right = torch.arange(24) % 2, []
    for _ in range(25):
        noise = Points([normalize(torch.randn(24, 4)) for _ in range(12)])
        held = cross_validate(noise, labels, np.arange(24), Spreading())
        right.append((held.outputs.argmax(1) == held.truth).float().mean())
    assert np.mean(right) < 0.53


def test_parts_of_a_file_and_clips_of_one_source_are_held_out_together(encoder, tmp_path):
    """Each source is noise of its own colour, and its class is arbitrary, so nothing can be learnt."""
    random, rows = np.random.default_rng(0), [("path", "label", "start", "end")]
    for source in range(16):
        colour = np.interp(np.arange(8001), np.linspace(0, 8000, 120), 10 ** random.uniform(-1.5, 0, 120))
        samples = np.fft.irfft(np.fft.rfft(random.normal(0, 0.2, 16000)) * colour)
        write(tmp_path / f"{source}.wav", samples)
        for part in range(4):
            rows.append((f"{source}.wav", "ab"[source % 2], part / 2, part / 2 + 0.5))
            write(tmp_path / "slices" / "ab"[source % 2] / f"{source}-{part}.wav", samples[4000 * part :][:4000])
    with open(tmp_path / "t.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    for data in (tmp_path / "t.csv", tmp_path / "slices"):
        found = earmark.train(data, settings={"encoder": "pitch"}).record.assessment
        assert found["groups"] <= 20 and found["interval"][0] < 0.5 and "no better than chance" in describe(found)


def test_copies_and_giveaways_are_named(corpus, encoder, tmp_path):
    data, random = shutil.copytree(corpus, tmp_path / "data"), np.random.default_rng(0)
    shutil.copy(data / "low" / "low0.wav", data / "high" / "copy.wav")
    for path in (data / "pulses").iterdir():
        write(path, np.tile(sound("pulses", random, 16000), 3), 16000)
    told = describe(earmark.train(data, settings=encoder).record.assessment)
    assert "copy.wav (high)" in told and "rate alone tells pulses" in told and "length alone tells pulses" in told


def test_brief_calls_of_any_loudness_are_told_apart_by_pitch():
    random, rows = np.random.default_rng(1), []
    for khz in [45, 55] * 20:
        samples, call = random.normal(0, 0.02, 48_000), tone(khz * 1000 * random.uniform(0.97, 1.03), 0.05, 192_000)
        samples[random.integers(30_000) :][: len(call)] += random.uniform(0.2, 1) * call
        rows.append((samples, 192_000, f"{khz} kHz"))
    assert earmark.evaluate(earmark.train(rows[:20], settings={"encoder": ["peak"]}), rows[20:]).accuracy >= 0.95


def test_a_steady_value_may_be_rounded():
    sample = torch.cat([torch.randn(30, 2, generator=torch.Generator().manual_seed(0)), torch.full((30, 60), 0.9)], 1)
    assert Whitening().fit(sample.half().float())(sample)[1].median() < 1


def test_calls_far_above_hearing_are_told_apart(tmp_path):
    random = np.random.default_rng(0)
    calls = [(tone(khz * 1000 * random.uniform(0.97, 1.03), 0.1, 192_000), khz) for khz in [45, 55] * 9]
    rows = [(call + random.normal(0, 0.05, len(call)), 192_000, f"{khz} kHz") for call, khz in calls]
    model = earmark.train(rows[:6], settings={"encoder": ["rhythm", "pitch"]})
    assert model.rate == 192_000 and earmark.evaluate(model, rows[6:]).accuracy == 1


def test_the_user_is_told_what_they_have(corpus, encoder, tmp_path, monkeypatch):
    for name in ("_NEAR_COPY", "_SAME_COLOUR"):  # these tones are as alike as slices of one recording
        monkeypatch.setattr(f"earmark.learners.propagation.sources.{name}", 1.1)
    told = describe(earmark.train(corpus, settings=encoder).record.assessment)
    assert "Estimated accuracy: 100% (95% interval 75% to 100%)" in told and "labels alone gave 100%" in told
    data = shutil.copytree(corpus, tmp_path / "data")
    with open(data / "one-group-a-class.csv", "w", newline="") as file:
        rows = [(path.relative_to(data), path.parent.name, path.parent.name) for path in data.glob("[hlp]*/*.wav")]
        csv.writer(file).writerows([("path", "label", "group"), *rows])
    assert "too few labels" in describe(earmark.train(file.name, settings=encoder).record.assessment)


def test_one_clip_in_each_of_two_classes(corpus, encoder):
    two = read_corpus(corpus)
    two = two.having(clip for clip in two.clips if clip.label and clip.path.stem in ("high0", "low0"))
    found = earmark.predict(
        earmark.train(two, settings=encoder), [corpus / "high" / "high1.wav", corpus / "low" / "low1.wav"]
    )
    assert [each.label for each in found] == ["high", "low"]


def test_the_default_recipe_on_real_speech():
    """Downloads the default encoders."""
    digits = read_corpus(real_data("fsdd/clips.csv"))
    clips = [replace(clip, group="") for clip in digits.clips[::10]]
    train = keep_labels([c for c in clips if c.fold != "2"], np.random.default_rng(0), share=1, per_class=3)
    result = earmark.evaluate(earmark.train(digits.having(train)), digits.having(c for c in clips if c.fold == "2"))
    assert result.accuracy > 0.85
