import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import real_data, seeded
from scipy.stats import binomtest
from sklearn.neighbors import NearestNeighbors
from torch.nn.functional import normalize

import earmark
from earmark.corpus.reader import read_corpus
from earmark.corpus.splits import keep_labels
from earmark.model.metrics import accuracy_interval, calibration_error
from earmark.training.assessment import cross_validate, describe
from earmark.training.neighbours import nearest
from earmark.training.propagation import Propagation, view_weights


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
    propagation = Propagation(points, labels, len(sizes))
    with_them, alone = (
        (propagation.head(used)(points).argmax(1) == truth).float().mean() for used in (labels > -2, labels >= 0)
    )
    assert with_them > alone + 0.02


def test_the_labels_choose_the_view():
    (telling, truth), (idle, _) = blobs([20] * 5, 0.1), blobs([100], 1.0, seed=7)
    assert view_weights([idle, telling], few(truth, 4))[1] > 0.7
    assert view_weights([idle, telling], few(truth, 1)).tolist() == [0.5, 0.5]


def test_cross_validation_is_not_fooled_by_groups():
    points, groups = blobs([4] * 40, 0.01)
    propagation = Propagation(points, groups % 2, 2)
    by_clip, by_group = (cross_validate(propagation, each) for each in (np.arange(160), groups.numpy()))
    assert (by_clip.outputs.argmax(1) == by_clip.truth).float().mean() > 0.95
    assert (by_group.outputs.argmax(1) == by_group.truth).float().mean() < 0.7


def test_intervals_and_calibration():
    right = np.arange(40) < 30
    assert accuracy_interval(right, np.arange(40)) == pytest.approx(
        tuple(binomtest(30, 40).proportion_ci(method="wilson"))
    )
    assert np.ptp(accuracy_interval(right, np.arange(40) // 10)) > 2 * np.ptp(accuracy_interval(right, np.arange(40)))
    assert calibration_error([0.95, 0.95, 0.55, 0.55], [1, 0, 1, 1]) == pytest.approx((0.9 + 0.9) / 4)


def test_the_user_is_told_what_they_have(corpus, encoder, tmp_path):
    told = describe(earmark.train(corpus, settings=encoder).record.assessment)
    assert "Estimated accuracy: 100% (95% interval 80% to 100%)" in told and "unlabelled clips helped" in told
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
