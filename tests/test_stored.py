"""What each release wrote, from synthetic clips, still opens. Add a folder to `stored/` with each new format."""

import shutil
from pathlib import Path

import pytest
from helpers import read_rows

import earmark
from earmark.studies import executors


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


@pytest.mark.parametrize("kind", ["spectral", "frozen", "fine-tuned"])
def test_models_give_the_answers_they_gave(release, kind):
    rows, found = read_rows(release / f"{kind}.csv"), earmark.predict(release / kind, release / "clips")
    assert [each.label for each in found] == [row["label"] for row in rows]
    assert [each.confidence for each in found] == pytest.approx([float(row["confidence"]) for row in rows], abs=2e-4)


def test_label_files(release):
    assert earmark.inspect(release / "clips").classes == {"high": 3, "low": 2, "pulses": 3}


def test_study_results_are_reported_without_training_again(release, monkeypatch):
    scores = (release / "study" / "scores.csv").read_text()
    monkeypatch.setattr(executors, "execute", lambda run, *_: pytest.fail(f"{run} was repeated"))
    earmark.study(release / "study.toml", release / "clips", release / "study")
    assert (release / "study" / "scores.csv").read_text() == scores
    assert "deep-co-training" in (release / "study" / "report.html").read_text()
