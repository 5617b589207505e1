import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from helpers import kill_when, read_rows, run, soundscape

import earmark
from earmark import EarmarkError
from earmark.data import files
from earmark.inference.per_file import FileJob
from earmark.jobs import Lost, Workers
from earmark.jobs.threads import in_threads


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder = tmp_path_factory.mktemp("season")
    for number in range(6):
        soundscape(folder / f"{number}.wav", 12 + 9 * number, np.random.default_rng(number))
    (folder / "3-broken.wav").write_text("x")
    time.sleep(2.1)  # files that have only just changed are not remembered
    return folder


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    def empty():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)

    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
    return empty


def square_or_die(folder, number, device):
    """Item 1 kills its first worker, and item 2 every one."""
    if number == 2 or (number == 1 and not (folder / "died").exists()):
        (folder / "died").touch()
        os._exit(1)
    return number**2


def test_a_dead_worker_loses_nothing_and_a_deadly_item_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr("earmark.jobs.processes.TRIES", 2)
    found = dict(Workers("cpu", 2).map(partial(square_or_die, tmp_path), range(5)))
    assert isinstance(found.pop(2), Lost) and found == {0: 0, 1: 1, 3: 9, 4: 16}


def test_threads_keep_the_order_and_leave_torch_as_it_was():
    def job(number):
        time.sleep(number % 3 / 100)
        return number, torch.get_num_threads()

    torch.set_num_threads(3)
    try:
        assert list(in_threads(job, range(20), torch.device("cpu"))) == [(number, 1) for number in range(20)]
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("command", ["detect", "predict"])
def test_a_rerun_does_only_new_and_changed_files(detector, season, tmp_path, monkeypatch, empty_cache, command):
    monkeypatch.setattr(files, "_SETTLED_NS", -1)
    folder, done, outcomes = shutil.copytree(season, tmp_path / "season"), [], FileJob.outcomes
    job = partial(getattr(earmark, command), detector, folder, tmp_path / "out.csv", overwrite=True)
    job()
    soundscape(folder / "1.wav", 21, np.random.default_rng(77))
    soundscape(folder / "2-new.wav", 9, np.random.default_rng(78))
    (folder / "4.wav").unlink()
    monkeypatch.setattr(FileJob, "outcomes", lambda *given: done.extend(given[1]) or outcomes(*given))
    again, rows = job(), read_rows(tmp_path / "out.csv")
    assert [each.path.name for each in done] == ["1.wav", "2-new.wav", "3-broken.wav"]
    empty_cache()
    assert job() == again and read_rows(tmp_path / "out.csv") == rows and len(rows) == len(again) > 5


def test_another_threshold_or_model_is_not_served_old_results(detector, season):
    model = earmark.load(detector)
    usual, strict = (earmark.detect(model, season, threshold=threshold) for threshold in (0.5, 0.99))
    assert min(e.confidence for e in usual) < 0.99 <= min((e.confidence for e in strict), default=1)
    model.decision.thresholds[:] = [99.0] * len(model.classes)
    assert earmark.detect(model, season) == []


def test_processes_and_threads_write_what_one_thread_does(detector, season, tmp_path, empty_cache, monkeypatch):
    def written(*options):
        empty_cache()
        out, scores = tmp_path / "out.selections.txt", tmp_path / "scores.csv"
        done = run("detect", detector, season, "--out", out, "--scores", scores, "--overwrite", *options)
        assert "3-broken.wav" in done.stderr and "in 7 recordings" in done.stderr, done.stderr
        return out.read_text(), scores.read_text()

    alone = written()
    assert written("--jobs", 2) == alone
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert written() == alone


def test_a_ray_cluster_gives_local_results_though_a_worker_dies(
    detector, encoder, season, tmp_path, ray_cluster, empty_cache, monkeypatch
):
    monkeypatch.chdir(season)
    like = partial(earmark.search, ".", "0.wav:0.5-1", 20, settings=encoder)
    events, matches = earmark.detect(detector, "."), like()
    empty_cache()
    killed = ray_cluster.kill_a_busy_worker_soon()
    assert earmark.detect(detector, ".", ray=ray_cluster.address) == events and killed.result(timeout=1)
    assert earmark.cache().bytes_by_kind["embeddings"], "the workers were told where the cache is"
    assert like(ray=ray_cluster.address) == matches
    with pytest.raises(EarmarkError, match="has no GPU"):
        earmark.detect(detector, ".", device="cuda", ray=ray_cluster.address)


def test_a_killed_job_keeps_the_earlier_table_and_its_finished_files(model, season, tmp_path, empty_cache, monkeypatch):
    out, many = tmp_path / "out.csv", tmp_path / "many"
    many.mkdir()
    for number in range(60):
        shutil.copy(season / "2.wav", many / f"{number}.wav")
    earmark.detect(model, season / "0.wav", out)
    earlier, words = out.read_text(), ("detect", model, many, "--out", out)
    shutil.rmtree(tmp_path / "cache" / "results")
    time.sleep(1)
    hurried = "import earmark.store, earmark.cli; earmark.store._SHARD_SECONDS = 0; earmark.cli.main()"
    monkeypatch.setattr("helpers.COMMAND", [sys.executable, "-c", hurried])
    kill_when(lambda: list((tmp_path / "cache" / "results").rglob("*.safetensors")), *words)
    assert (tmp_path / "out.csv.replaced").read_text() == earlier
    with out.open("a") as file:
        file.write("half a ro")
    assert "of 60 files had been done before" in run(*words).stderr and not list(tmp_path.glob("*.csv.*"))
    once = earmark.detect(model, season / "2.wav")
    assert [row["label"] for row in read_rows(out)] == [event.label for event in once] * 60
