"""What each release wrote, from synthetic clips, still opens. Add a folder to `stored/` with each new format."""

import shutil
from pathlib import Path

import pytest
from helpers import read_rows

import earmark
from earmark.data.readers import read_labels
from earmark.studies import study as studying

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def release(tmp_path):
    return shutil.copytree(STORED / "0.1.0", tmp_path / "release")


def assert_same_scores(folder, kind, precision="float32", within=2e-3):
    found = earmark.predict(folder / kind, STORED / "0.1.0" / "clips", precision=precision)
    for row, each in zip(read_rows(folder / f"{kind}.csv"), found, strict=True):
        assert each.probabilities == pytest.approx({name: float(row[name]) for name in each.probabilities}, abs=within)


@pytest.mark.parametrize("kind", ["classifier", "detector", "small-detector"])
def test_models_of_format_2_give_the_scores_they_gave(kind):
    assert_same_scores(STORED / "0.3.0", kind)


@pytest.mark.parametrize("kind", ["detector", "scratch", "ensemble"])
def test_models_of_format_3_give_the_scores_they_gave(kind):
    assert_same_scores(STORED / "0.4.0", kind)


def test_a_detector_of_format_2_says_much_the_same_through_the_store():
    assert_same_scores(STORED / "0.3.0", "detector", precision="auto", within=0.1)


def test_a_label_file_with_marks_rejections_and_windows():
    clips = read_labels(STORED / "0.3.0" / "earmark-labels.csv").clips
    said = [(clip.label, clip.absent, clip.end, clip.band, clip.somewhere) for clip in clips]
    assert said == [
        ("high;low", "", 0.3, (200, 3000), False),
        ("", "pulses", 0.4, None, False),
        ("low", "", 0.25, None, True),
    ]


@pytest.mark.parametrize("kind", ["spectral", "frozen", "fine-tuned"])
def test_models_give_the_answers_they_gave(release, kind):
    rows, found = (
        read_rows(release / f"{kind}.csv"),
        earmark.predict(release / kind, release / "clips", precision="float32"),
    )
    assert [each.label for each in found] == [row["label"] for row in rows]
    assert [each.confidence for each in found] == pytest.approx([float(row["confidence"]) for row in rows], abs=2e-4)


def test_label_files(release):
    assert earmark.inspect(release / "clips").classes == {"high": 3, "low": 2, "pulses": 3}


def test_study_results_are_reported_without_training_again(release, monkeypatch):
    scores = (release / "study" / "scores.csv").read_text()
    monkeypatch.setattr(studying, "tuned_and_executed", lambda run, *_, **__: pytest.fail(f"{run} was repeated"))
    earmark.study(release / "study.toml", release / "clips", release / "study")
    assert (release / "study" / "scores.csv").read_text() == scores
    assert "deep-co-training" in (release / "study" / "report.html").read_text()
