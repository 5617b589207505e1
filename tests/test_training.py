import json
import resource
import shutil

import numpy as np
import pytest
import torch
from helpers import CLASSES, RATE, TINY, kill_when, run, same_weights, seeded, sound, write
from hypothesis import given
from hypothesis import strategies as st

import earmark
from earmark import EarmarkError
from earmark.attacks import Attack
from earmark.augmentations import Augmentation, CutOut, Pool
from earmark.data.reader import read_corpus
from earmark.files import exclusive
from earmark.learners.gradient.batches import Stream
from earmark.learners.gradient.checkpoints import Checkpoint
from earmark.learners.preparation import prepare
from earmark.learners.recipe_files import resolve
from earmark.learners.window_store import WindowStore
from earmark.methods import Method
from earmark.model.architecture import spectral
from earmark.networks import Network


@pytest.mark.parametrize("method", Method.registry)
def test_every_method_learns(corpus, held_out, method, device):
    model = earmark.train(corpus, method=method, settings={"steps": 70, "batch_size": 12}, device=device)
    assert earmark.evaluate(model, held_out).accuracy > 0.85
    assert {"step", "loss", "labelled"} <= set(model.record.history[-1])


@pytest.mark.parametrize("method", Method.registry)
def test_every_method_resumes_exactly_with_mixup_on(corpus, tmp_path, monkeypatch, method):
    options = {"method": method, "settings": {"steps": 6, "batch_size": 6, "mixup": True, "checkpoint_seconds": 0}}
    save, saved = Checkpoint.save, []

    def save_then_stop(checkpoint, *state):
        save(checkpoint, *state)
        saved.append(state[-1][-1]["step"])
        if len(saved) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        earmark.train(corpus, tmp_path / "m", **options)
    resumed, whole = earmark.train(corpus, tmp_path / "m", **options), earmark.train(corpus, **options)
    assert saved == [1, 2, 3, 4, 5, 6]
    assert same_weights(resumed, whole) and resumed.record.history == whole.record.history


def test_a_killed_command_resumes_and_ends_as_an_unbroken_one(corpus, tmp_path):
    words = ["train", corpus, "--method", "mixmatch", "--set", "steps=150", "--set", "batch_size=4"]
    kill_when((tmp_path / "m.checkpoint").exists, *words, "--set", "checkpoint_seconds=0", "--out", tmp_path / "m")
    assert not (tmp_path / "m").exists()
    assert "Resuming from step" in run(*words, "--out", tmp_path / "m").stderr
    whole = earmark.train(corpus, method="mixmatch", settings={"steps": 150, "batch_size": 4})
    assert same_weights(earmark.load(tmp_path / "m"), whole) and not (tmp_path / "m.checkpoint").exists()


@pytest.mark.parametrize("network", Network.registry)
def test_every_network_trains_and_reloads(corpus, tmp_path, network, device):
    settings = {"steps": 1, "batch_size": 2, "clip_seconds": 0.1} | (
        {} if network == "raw" else {"bands": 16, "hop": 200}
    )
    model = earmark.train(corpus, tmp_path / "m", network=network, method="fixmatch", settings=settings, device=device)
    assert same_weights(model, earmark.load(tmp_path / "m"))


@pytest.mark.parametrize("attack", Attack.registry)
def test_every_attack_co_trains_on_what_it_returns(corpus, attack, device, monkeypatch):
    """An untrained network resists some attacks wholly, so their result is moved, to see that it is used."""
    kind, settings = Attack.named(attack), TINY | {"attack": attack, "steps": 1, "ramp": 0}
    perturb, differences = kind.perturb, []
    for moved in (0, 20):
        monkeypatch.setattr(kind, "perturb", lambda *given, moved=moved: perturb(*given) + moved)
        model = earmark.train(corpus, method="deep-co-training", settings=settings, device=device)
        differences.append(model.record.history[-1]["difference"])
    assert differences[0] != differences[1]


def test_coefficients_are_not_taken_for_decibels(corpus, held_out):
    model = earmark.train(corpus, method="supervised", settings={"features": "mfcc", "steps": 70, "batch_size": 12})
    assert earmark.evaluate(model, held_out).accuracy == 1
    corpus, recipe = read_corpus(corpus), resolve("scratch", {"features": "mfcc"})
    windowed = prepare(corpus, recipe)[0]
    front_end = spectral(recipe.features, windowed.rate, windowed.window).module
    masked = Pool(transforms=[CutOut(min_share=1, max_share=1)])
    view = WindowStore(windowed, front_end, torch.device("cpu"), 99).view(np.arange(2), masked, seeded())
    torch.testing.assert_close(view, front_end(torch.zeros(2, windowed.window)), atol=1e-2, rtol=0)


@pytest.mark.parametrize("recipe", ["cheifa2022", "jain2023"])
def test_the_papers_recipes_run(corpus, recipe):
    assert earmark.train(corpus, recipe=recipe, settings=TINY).front_spec["features"]["hop"] == 512


def test_the_seed_decides_the_model_wherever_the_data_is_held(corpus):
    pool = [
        {"name": name} | ({"folder": str(corpus)} if "background" in name else {}) for name in Augmentation.registry
    ]
    options = {"method": "fixmatch", "settings": TINY | {"weak": pool, "weak.pick": "one", "features": "mfcc"}}
    state, first = torch.get_rng_state(), earmark.train(corpus, **options)
    assert torch.equal(state, torch.get_rng_state())
    assert not same_weights(first, earmark.train(corpus, seed=1, **options))
    options["settings"]["memory_mb"] = 0
    assert same_weights(first, earmark.train(corpus, **options))


@given(count=st.integers(1, 30), size=st.integers(1, 70))
def test_a_stream_sees_each_clip_once_a_pass(count, size):
    stream = Stream(np.arange(count), size, 0)
    passes = np.concatenate([stream.at(step) for step in range(count)]).reshape(size, count)
    assert (np.sort(passes) == np.arange(count)).all()


def test_a_sound_late_in_a_long_clip_is_heard(tmp_path):
    random = np.random.default_rng(0)

    def late(name):
        return np.concatenate([random.normal(0, 0.003, 7 * RATE), sound(name, random), np.zeros(RATE)])

    for name in CLASSES:
        for number in range(3):
            write(tmp_path / name / f"{number}.wav", late(name))
    model = earmark.train(tmp_path, method="supervised", settings={"steps": 120, "batch_size": 12, "clip_seconds": 0.5})
    assert [found.label for found in earmark.predict(model, list(map(late, CLASSES)), rate=RATE)] == CLASSES


def test_bad_files_are_named_counted_and_survived(corpus, tmp_path, caplog):
    data = shutil.copytree(corpus, tmp_path / "data")
    (data / "low" / "empty.wav").touch()
    write(data / "unlabelled" / "nan.wav", np.full(99, np.nan), subtype="FLOAT")
    assert earmark.train(data, recipe="scratch", settings=TINY).classes == CLASSES
    assert all(words in caplog.text for words in ("empty.wav", "nan.wav", "2 bad files"))


def test_data_that_cannot_be_learnt(corpus, tmp_path):
    with pytest.raises(EarmarkError, match="No audio"):
        earmark.train(tmp_path, recipe="scratch")
    with pytest.raises(EarmarkError, match="no labelled clips"):
        earmark.train(corpus / "low", recipe="scratch")
    shutil.copytree(corpus / "low", tmp_path / "low")
    (tmp_path / "high").mkdir()
    (tmp_path / "high" / "broken.wav").write_text("x")
    with pytest.raises(EarmarkError, match="only one class, 'low'"):
        earmark.train(tmp_path, recipe="scratch")


def test_a_loss_that_is_not_finite_saves_nothing(corpus, tmp_path):
    with pytest.raises(EarmarkError, match="finite"):
        earmark.train(corpus, tmp_path / "m", recipe="scratch", settings=TINY | {"learning_rate": 1e38})
    assert not list(tmp_path.iterdir())


def test_only_a_model_is_overwritten_and_only_when_told(corpus, model, tmp_path):
    out = shutil.copytree(model, tmp_path / "m")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(EarmarkError, match="--overwrite"):
        earmark.train(corpus, out, recipe="scratch")
    with pytest.raises(EarmarkError, match="not a model"):
        earmark.train(corpus, corpus, recipe="scratch", overwrite=True)
    with exclusive(out), pytest.raises(EarmarkError, match="Another earmark run"):
        earmark.train(corpus, out, recipe="scratch", overwrite=True)
    new = earmark.train(corpus, out, recipe="scratch", settings=TINY, overwrite=True)
    assert same_weights(earmark.load(out), new) and (out / "notes.txt").read_text() == "mine"


def test_a_full_disk_keeps_the_old_model(corpus, model, tmp_path):
    out = shutil.copytree(model, tmp_path / "m")
    words = ["train", corpus, "--recipe", "scratch", "--set", "steps=2", "--out", out, "--overwrite"]
    done = run(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)))
    assert done.returncode == 1 and "Cannot write" in done.stderr and "Traceback" not in done.stderr
    assert same_weights(earmark.load(out), earmark.load(model)) and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("renames", [1, 2])
def test_a_kill_between_renames_leaves_one_whole_model(corpus, model, tmp_path, renames):
    out, new = (
        shutil.copytree(model, tmp_path / "m"),
        earmark.train(corpus, tmp_path / "new", recipe="scratch", settings=TINY),
    )
    for name, target in [("model.json", "model.json.next"), ("weights.safetensors",) * 2][:renames]:
        shutil.copy(tmp_path / "new" / name, out / target)
    assert same_weights(earmark.load(out), new if renames == 2 else earmark.load(model))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder, saved: (folder / "weights.safetensors").write_bytes(b"x" * 99), "damaged"),
        (lambda folder, saved: (folder / "weights.safetensors").unlink(), "damaged"),
        (lambda folder, saved: saved.clear(), "damaged"),
        (lambda folder, saved: saved["classes"].pop(), "damaged"),
        (lambda folder, saved: saved.update(window=10**12), "damaged"),
        (lambda folder, saved: saved.update(format=4), "Upgrade earmark"),
        (lambda folder, saved: saved["recipe"].update(network={"name": "os.system"}), "Unknown network"),
    ],
)
def test_a_damaged_model_says_so(model, tmp_path, damage, cause):
    folder = shutil.copytree(model, tmp_path / "m")
    saved = json.loads((folder / "model.json").read_text())
    damage(folder, saved)
    (folder / "model.json").write_text(json.dumps(saved))
    with pytest.raises(EarmarkError, match=cause):
        earmark.load(folder)
