"""Really full and really read-only disks: small tmpfs mounts, where the user may make them."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest
from helpers import TINY, open_page, read_rows, same_weights, study_file

import earmark
from earmark import EarmarkError
from earmark.data.reader import labels_file

FULL, READ_ONLY = "No space left on device", "Read-only file system"


class Disk:
    def __init__(self, path):
        self.path = path

    def files(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

    @contextmanager
    def failing(self, fault, spare=0):
        """Read-only, or full but for `spare` bytes. A failure inside must name the fault."""
        ballast = self.path / ".ballast"
        if fault == FULL:
            ballast.write_bytes(bytes(shutil.disk_usage(self.path).free - spare))
        else:
            subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)
        yield
        subprocess.run(["mount", "-o", "remount,rw", self.path], check=True)
        ballast.unlink(missing_ok=True)

    def refuses(self, fault, job, spare=0, words=""):
        """The job fails by name, and leaves every file as it was."""
        before = self.files()
        with self.failing(fault, spare), pytest.raises(EarmarkError, match=words or fault):
            job()
        assert before.items() <= self.files().items() and not list(self.path.rglob("*.draft"))


@pytest.fixture
def disk(tmp_path):
    (path := tmp_path / "disk").mkdir()
    if not shutil.which("mount") or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "x", path]).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


each_fault = pytest.mark.parametrize("fault", [FULL, READ_ONLY], ids=["full", "read-only"])


@each_fault
def test_training_keeps_the_old_model(corpus, model, disk, fault):
    out = shutil.copytree(model, disk.path / "model")
    for settings in (TINY, TINY | {"checkpoint_seconds": 0}):
        disk.refuses(fault, lambda s=settings: earmark.train(corpus, out, recipe="scratch", settings=s, overwrite=True))


@each_fault
def test_features_beyond_the_memory_budget_wait_on_disk(corpus, disk, fault, monkeypatch):
    expected = earmark.train(corpus, recipe="scratch", settings=TINY)
    monkeypatch.setenv("EARMARK_CACHE", str(disk.path))

    def train():
        return earmark.train(corpus, recipe="scratch", settings=TINY | {"memory_mb": 0})

    disk.refuses(fault, train, spare=100_000, words=f"{fault}. Set EARMARK_CACHE")
    assert same_weights(train(), expected)


@each_fault
def test_the_embedding_cache_holds_only_whole_entries(corpus, held_out, encoder, disk, fault, monkeypatch):
    monkeypatch.setenv("EARMARK_CACHE", str(disk.path))
    earmark.train(held_out, settings=encoder)
    earmark.train(corpus, recipe="scratch", settings=TINY | {"rate": 16_000})
    disk.refuses(fault, lambda: earmark.train(corpus, settings=encoder), words=f"{fault}. Set EARMARK_CACHE")
    resumed = earmark.train(corpus, settings=encoder)
    monkeypatch.undo()
    assert same_weights(resumed, earmark.train(corpus, settings=encoder))


def test_a_shard_cut_short_by_a_power_cut_is_made_again(corpus, encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path))
    expected = earmark.train(corpus, settings=encoder)
    for shard in tmp_path.rglob("*.safetensors"):
        shard.write_bytes(shard.read_bytes()[:-100])
    assert same_weights(earmark.train(corpus, settings=encoder), expected)


@each_fault
def test_a_study_keeps_its_runs_and_tables(held_out, disk, fault, tmp_path):
    earmark.study(file := study_file(tmp_path), held_out, disk.path)
    file.write_text(f"seeds = [0, 1]\n{file.read_text()}")
    disk.refuses(fault, lambda: earmark.study(file, held_out, disk.path))
    assert sum(run.done for run in earmark.plan_study(file, held_out, disk.path)) == 4


@each_fault
def test_a_label_that_cannot_be_written_is_not_shown_as_saved(corpus, disk, fault):
    page = open_page(pile := shutil.copytree(corpus / "unlabelled", disk.path / "pile"))
    before = page.post("/answer", json={"clip": page.get("/state").json["clips"][0], "label": "a"}).json
    del before["undo"]
    second = {"clip": before["clips"][0], "label": "b"}
    with disk.failing(fault):
        assert fault in page.post("/answer", json=second).json["error"] and page.get("/state").json == before
        assert [row["label"] for row in read_rows(labels_file(pile))] == ["a"]
    page.post("/answer", json=second)
    assert [row["label"] for row in read_rows(labels_file(pile))] == ["a", "b"]


@each_fault
@pytest.mark.parametrize("command", ["predict", "detect"])
def test_earlier_results_outlast_a_job_that_cannot_start(model, held_out, disk, fault, command):
    job, out = getattr(earmark, command), disk.path / "out.csv"
    job(model, held_out / "low", out)
    disk.refuses(fault, lambda: job(model, held_out, out))
    assert list(disk.files()) == [out]


def test_a_disk_that_fills_during_prediction_leaves_whole_rows(model, held_out, disk, tmp_path):
    for number in range(200):
        (tmp_path / f"{'long-name-' * 9}{number}.wav").symlink_to(held_out / "low" / "low0.wav")
    clips, out = sorted(tmp_path.glob("*.wav")), disk.path / "out.csv"
    with disk.failing(FULL, spare=16_384), pytest.raises(EarmarkError, match=FULL):
        earmark.predict(model, clips, out)
    assert 0 < len(read_rows(out)) < 200 and out.read_text().endswith("\n")
    assert len(earmark.predict(model, clips, out)) == 200
    assert [row["path"] for row in read_rows(out)] == list(map(str, clips))


def test_data_and_a_model_may_be_read_only(corpus, model, disk):
    data, model = shutil.copytree(corpus, disk.path / "data"), shutil.copytree(model, disk.path / "model")
    with disk.failing(READ_ONLY):
        assert earmark.train(data, recipe="scratch", settings=TINY).classes == earmark.evaluate(model, data).classes
