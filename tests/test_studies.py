import csv
import json
import shutil

import numpy as np
import pytest
from helpers import CLASSES, SMALL, kill_when, read_rows, run, same_weights, sound, study_file, write

import earmark
from earmark import EarmarkError
from earmark.data.reader import read_corpus
from earmark.methods import Supervised
from earmark.studies import runs
from earmark.studies.design import NAMED, Design, read_design, systems_of
from earmark.studies.folds import make_folds


def table(folder, rows, header=("path", "label", "fold", "group")):
    with open(folder / "clips.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return folder / "clips.csv"


def finished(out):
    return {path.name: path.stat().st_mtime_ns for path in (out / "runs").glob("*.json")}


def outcome(out):
    return [list(row.values()) for row in read_rows(out / "predictions.csv")]


@pytest.mark.parametrize("recipe", ["scratch", "default"])
def test_nothing_of_the_test_fold_reaches_the_weights(tmp_path, monkeypatch, encoder, recipe):
    random, fit, models = np.random.default_rng(0), runs.fit, []
    monkeypatch.setattr(runs, "fit", lambda *given: models.append(fit(*given)) or models[-1])
    rows = [
        (write(tmp_path / f"{n}.wav", sound(CLASSES[n % 3], random)), CLASSES[n % 3], 1 + n % 2, "") for n in range(18)
    ]
    extra = f"encoder = {json.dumps(encoder['encoder'])}" if recipe == "default" else "steps = 4"
    file = study_file(tmp_path, f'folds = [1]\n[settings]\nrecipe = "{recipe}"\nlabel_share = 0.7\n{extra}')
    earmark.study(file, table(tmp_path, rows), tmp_path / "out")
    for number in range(0, 18, 2):
        rows[number] = (write(rows[number][0], random.normal(0, 0.1, 96000), 48000), f"new{number % 4}", 1, "")
    earmark.study(file, table(tmp_path, rows), tmp_path / "out")
    assert len(models) == 2 and same_weights(*models)


def test_made_folds_keep_groups_and_copies_together(held_out, tmp_path):
    paths = sorted(held_out.rglob("*.wav"))
    rows = [(path, path.parent.name, "", f"g{number // 2}") for number, path in enumerate(paths)]
    rows += [
        (shutil.copy(paths[0], tmp_path / "copy.wav"), "high", "", ""),
        (write(tmp_path / "u.wav", np.ones(9)), "", "", "g0"),
    ]
    folds, _ = make_folds(read_corpus(table(tmp_path, rows)), Design(fold_count=3))
    assert sum(len(fold.test) for fold in folds) == 19
    for fold in folds:
        assert not {clip.group for clip in fold.train} & {clip.group for clip in fold.test} - {""}
        assert len({paths[0], tmp_path / "copy.wav"} & {clip.path for clip in fold.test}) != 1
        assert {clip.label for clip in fold.test} == set(CLASSES)


def test_systems_share_labels_and_steps(corpus, tmp_path):
    done = earmark.study(study_file(tmp_path), corpus, tmp_path / "out")
    alone, semi = ([run for run, _ in done.runs if run.system.name == name] for name in ("supervised", "mixmatch"))
    assert [run.train for run in alone] == [run.train for run in semi]
    steps = [result["history"][-1]["step"] for _, result in done.runs]
    assert steps[:2] == steps[2:] == [int(row["steps"]) for row in read_rows(tmp_path / "out" / "scores.csv")][2:]


def test_a_killed_study_resumes_and_changes_are_noticed(held_out, tmp_path):
    data, out = shutil.copytree(held_out, tmp_path / "data"), tmp_path / "out"
    file = study_file(tmp_path, SMALL.replace("epochs = 2", "steps = 25"))
    kill_when(lambda: finished(out), "study", file, "--data", data, "--out", out)
    before = finished(out)
    assert 0 < len(before) < 4 and sum(run.done for run in earmark.plan_study(file, data, out)) == len(before)
    earmark.study(file, data, out)
    assert len(finished(out)) == 4 and before.items() <= finished(out).items()
    assert not any(run.done for run in earmark.plan_study(study_file(tmp_path), data, out))
    write(data / "low" / "low0.wav", np.ones(4000))
    plan = earmark.plan_study(study_file(tmp_path, SMALL.replace("epochs = 2", "steps = 25")), data, out)
    assert all(run.seconds > 0 and not run.done for run in plan)


def test_a_failed_run_is_recorded_and_names_stay_text(held_out, tmp_path, monkeypatch):
    names = dict(zip(CLASSES, ["<b>", "=1+1", "$a_$"], strict=True))
    data = table(tmp_path, [(path, names[path.parent.name]) for path in held_out.rglob("*.wav")], ("path", "label"))
    monkeypatch.setattr(Supervised, "losses", lambda *_: 1 / 0)
    earmark.study(study_file(tmp_path), data, out := tmp_path / "out")
    assert [row["error"][:8] for row in read_rows(out / "scores.csv")] == ["ZeroDivi"] * 2 + [""] * 2
    assert {row["label"] for row in read_rows(out / "predictions.csv")} == {"<b>", "'=1+1", "$a_$"}
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "ZeroDivisionError" in page and 'src="http' not in page
    monkeypatch.undo()
    assert not earmark.study(study_file(tmp_path), data, out).failures


def test_processes_give_the_same_results(held_out, tmp_path):
    earmark.study(study_file(tmp_path), held_out, tmp_path / "one")
    done = run("study", study_file(tmp_path), "--data", held_out, "--out", tmp_path / "two", "--jobs", 2)
    assert done.returncode == 0 and outcome(tmp_path / "one") == outcome(tmp_path / "two")


def test_a_two_node_ray_cluster_gives_the_same_results_though_a_worker_dies(held_out, tmp_path, ray_cluster):
    file = study_file(tmp_path, SMALL.replace("epochs = 2", "steps = 60"))
    earmark.study(file, held_out, tmp_path / "here")
    killed = ray_cluster.kill_a_busy_worker_soon()
    done = run("study", file, "--data", held_out, "--out", tmp_path / "there", "--ray", ray_cluster.address)
    assert done.returncode == 0, done.stderr
    assert killed.result(timeout=1) and outcome(tmp_path / "here") == outcome(tmp_path / "there")


@pytest.mark.parametrize("name", NAMED)
def test_the_papers_studies_are_valid(name):
    systems = systems_of(read_design(name), None, 5)
    assert len({repr((system.recipe.spec(), system.labels)) for system in systems}) == len(systems) > 1


def test_a_copy_of_a_papers_file_is_the_full_size_study(tmp_path):
    copy = shutil.copy(NAMED["jain-weights"], tmp_path)
    assert read_design(copy).spec() == read_design("jain-weights").spec()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("axis = {}", "Did you mean 'axes'"),
        ("axes.stepz = [1]", "Did you mean 'steps'"),
        ('settings.recipe = "scrach"', "Did you mean 'scratch'"),
        ("axes.steps = 3", "axes"),
        ("axes.steps = [1, 1]", "twice"),
        ("axes.label_share = [2]", "less than or equal to 1"),
        ("folds = [9]", "Unknown fold '9'"),
        ('control = "x"', "Unknown control"),
        (f"axes = {{ steps = {list(range(1, 999))}, batch_size = {list(range(2, 999))} }}", "the limit is"),
    ],
)
def test_a_bad_study_is_refused_before_it_runs(held_out, tmp_path, text, cause):
    with pytest.raises(EarmarkError, match=cause):
        earmark.study(study_file(tmp_path, text), held_out, tmp_path / "out")
    assert not (tmp_path / "out").exists()
