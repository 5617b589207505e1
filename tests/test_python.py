"""The library in a notebook: other kinds of data, encoders of one's own, scikit-learn, and the cache."""

import os
import subprocess
import sys

import numpy as np
import pandas
import pytest
import safetensors.torch
import soxr
import torch
import transformers
from helpers import CLASSES, RATE, TINY, read_rows, same_weights, seeded, sound, tone
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score
from tiny_encoders import save_tiny

import earmark
from earmark import EarmarkError
from earmark.audio.resampling import Resampler
from earmark.encoders import Embedder, from_module
from earmark.evaluation.robustness import _FromLevels
from earmark.learners import fitting

MEASURES = {"encoder": ["rhythm", "pitch"]}


@pytest.fixture
def arrays():
    random = np.random.default_rng(0)
    return [sound(name, random) for name in CLASSES * 6], np.array(CLASSES * 6)


def test_data_frames_in_and_out(corpus, held_out):
    paths = sorted(corpus.rglob("*.wav"))
    table = pandas.DataFrame(
        {"path": paths, "label": [p.parent.name if p.parent.name in CLASSES else None for p in paths]}
    )
    model = earmark.train(table, settings=MEASURES)
    assert (model.classes, len(model.record.unlabelled)) == (CLASSES, 18) and "high, low" in model._repr_html_()
    said = earmark.predict(model, table["path"][:2]).to_pandas()
    assert list(said.label) == ["high"] * 2 and list(said.high) == list(said.confidence)
    scores = earmark.evaluate(model, held_out)
    assert list(scores.to_pandas().support) == [6] * 3 and "<td>pulses</td>" in scores._repr_html_()


def test_a_hugging_face_data_set(held_out):
    import datasets

    paths = sorted(held_out.rglob("*.wav"))
    columns = {
        "audio": [{"bytes": p.read_bytes(), "path": None} for p in paths],
        "label": [CLASSES.index(p.parent.name) for p in paths],
    }
    columns["label"][0] = -1
    table = datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=CLASSES))
    model = earmark.train(table.cast_column("audio", datasets.Audio()), settings=MEASURES)
    assert model.classes == CLASSES and (len(model.record.labelled), len(model.record.unlabelled)) == (17, 1)


def test_a_study_as_a_dictionary_of_arrays_with_a_callback(arrays, tmp_path):
    rows, lines = [(samples, RATE, label) for samples, label in zip(*arrays, strict=True)], []
    done = earmark.study({"fold_count": 2, "settings": MEASURES}, rows, tmp_path)
    assert (
        list(done.to_pandas().accuracy)
        == [1, 1]
        == [float(row["accuracy"]) for row in read_rows(tmp_path / "scores.csv")]
    )
    assert earmark.train(rows, recipe="scratch", settings=TINY, callback=lines.append).record.history == lines != []


@pytest.mark.parametrize("data", [3, [np.zeros(9)], [{"label": "a"}], [(np.zeros(9), None, "a")]])
def test_other_data_is_a_message(data):
    with pytest.raises(EarmarkError, match=r"DATA is|no path|no rate"):
        earmark.train(data)


def test_an_ambiguous_shape_says_how_to_mean_each(model):
    batch = np.stack([tone(400), tone(2400), tone(400)])
    with pytest.raises(EarmarkError, match=r"list\(array\).*array.T"):
        earmark.predict(model, batch, rate=RATE)
    assert [each.label for each in earmark.predict(model, list(batch), rate=RATE)] == ["low", "high", "low"]
    assert len(earmark.predict(model, batch.T, rate=RATE)) == 1


def test_embeddings_with_no_model_feed_the_embedding_classifier(arrays):
    sounds, labels = arrays
    embeddings = earmark.embed(sounds, rate=RATE, seconds=0.5, **MEASURES)
    fitted = earmark.EmbeddingClassifier().fit(embeddings, np.where(np.arange(18) < 6, labels.astype(object), -1))
    assert list(fitted.classes_) == CLASSES and fitted.score(embeddings, labels) == 1


def test_scikit_learn_can_clone_score_and_search(arrays):
    sounds, labels = arrays
    classifier = earmark.SoundClassifier(rate=RATE, settings=MEASURES)
    assert list(cross_val_score(clone(classifier), np.stack(sounds), labels, cv=2)) == [1, 1]
    points, numbers = make_blobs(120, 20, centers=3, random_state=0)
    numbers[30:] = -1
    grid = {"settings": [{"neighbours": 3}, {"neighbours": 8}]}
    search = GridSearchCV(earmark.EmbeddingClassifier(), grid, cv=2).fit(points, numbers)
    assert search.best_score_ == 1 and set(search.predict(points)) == {0, 1, 2}


class Bands(torch.nn.Module):
    def __init__(self):
        super().__init__()
        times = torch.arange(256) / 4000
        self.filters = torch.nn.Parameter(
            (torch.linspace(200, 1900, 30)[:, None] * times * 2 * torch.pi).sin()[:, None]
        )

    def forward(self, waveforms):
        return torch.nn.functional.conv1d(waveforms[:, None], self.filters, stride=16).square().mean(2).add(1e-3).log()


def test_a_module_of_ones_own_works_beside_an_encoder_of_another_rate(corpus, held_out, encoder, tmp_path):
    own = from_module(Bands(), rate=4000, seconds=0.25)
    earmark.train(corpus, tmp_path / "m", settings={"encoder": [own, encoder["encoder"][0]]})
    expected = Bands()(torch.from_numpy(2 * tone(700, 0.25, 4000))[None]).detach()
    np.testing.assert_allclose(
        earmark.embed(tone(700, 0.25, 4000), rate=4000, encoder=own, seconds=0.25)[:, :30], expected, atol=0.05
    )
    os.remove(own.source)
    assert earmark.evaluate(tmp_path / "m", held_out).accuracy == 1


@pytest.mark.skipif("BIRDNET" not in os.environ, reason="BIRDNET does not name BirdNET's TFLite file")
def test_birdnet_gives_its_embedding_and_is_kept_in_the_model(corpus, held_out, tmp_path):
    birdnet = os.environ["BIRDNET"]
    assert earmark.embed(tone(3000, 3), rate=RATE, encoder=birdnet, seconds=3).shape == (1, 2 * 1024)
    earmark.train(corpus, tmp_path / "m", settings={"encoder": birdnet})
    assert earmark.evaluate(tmp_path / "m", held_out).accuracy == 1


def test_a_detector_takes_further_encoders_as_context(marked, fully_marked, encoder, tmp_path):
    earmark.train(marked, tmp_path / "m", settings={"encoder": [encoder["encoder"][1], "pitch"], "pasted": 24})
    assert earmark.evaluate(tmp_path / "m", fully_marked).detection["event_f1"] > 0.8


@pytest.mark.parametrize(("old", "new"), [(44_100, 16_000), (8000, 16_000), (192_000, 48_000), (22_050, 32_000)])
def test_the_resampler_matches_soxr(old, new):
    samples = tone(440, 1, old) + tone(2900, 1, old) + (tone(0.45 * old, 1, old) if old > new else 0)
    ours = Resampler(old, new)(torch.from_numpy(samples)[None])[0]
    np.testing.assert_allclose(ours[500:-500], soxr.resample(samples, old, new)[500:-500], atol=2e-3)


@pytest.mark.parametrize(("family", "form"), [("hubert", "prefixed"), ("whisper", "sharded"), ("whisper", "bin")])
def test_checkpoints_in_other_forms_give_the_same_weights(tmp_path, family, form):
    source = save_tiny(family, tmp_path)
    expected, file = Embedder.pretrained([source]), source / "model.safetensors"
    weights, whole = safetensors.torch.load(file.read_bytes()), transformers.AutoModel.from_pretrained(source)
    file.unlink()
    if form == "prefixed":
        safetensors.torch.save_file(
            {f"module.net.{name}": value for name, value in weights.items()}, file, {"format": "pt"}
        )
    elif form == "bin":
        torch.save(weights, source / "pytorch_model.bin")
    else:
        whole.save_pretrained(source, max_shard_size="50KB")
    assert same_weights(expected, Embedder.pretrained([source]))


def test_ast_takes_its_own_scaling(tmp_path):
    source, clip = save_tiny("audio-spectrogram-transformer", tmp_path), torch.randn(1, 8000, generator=seeded())
    (extractor := transformers.ASTFeatureExtractor(max_length=128, mean=-6.8, std=5.6)).save_pretrained(source)
    expected = extractor(clip[0].numpy(), sampling_rate=16000).input_values
    np.testing.assert_allclose(Embedder.pretrained([source]).encoders[0].filter_bank(clip), expected, atol=1e-3)


def test_an_attack_on_encoders_is_in_decibels(corpus, held_out, encoder):
    model = earmark.train(corpus, settings=encoder)
    assert earmark.evaluate(model, held_out, attack="fgsm").attack["accuracy"] == 1
    waveforms = torch.from_numpy(tone(700, 0.5, model.rate))[None]
    body = _FromLevels(model, waveforms)
    model.embed = lambda heard: heard
    torch.testing.assert_close(body(body.levels + 6), waveforms * 10 ** (6 / 20), atol=1e-4, rtol=0)


def test_the_library_leaves_the_process_alone(corpus, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    seen = []
    earmark.train(
        corpus, recipe="scratch", settings=TINY, callback=lambda _: seen.append(torch.backends.cudnn.allow_tf32)
    )
    assert seen == [False] * 3 and not torch.backends.cudnn.deterministic


def test_runs_that_overlap_restore_cudnn_when_the_last_ends(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    first, second = (fitting.seeded(seed, torch.device("cpu")) for seed in (0, 1))
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert torch.backends.cudnn.deterministic
    assert not torch.backends.cudnn.deterministic


def test_embed_works_as_a_programs_first_call(corpus):
    code = "import earmark, sys; print(earmark.embed(sys.argv[1], encoder='ripple').shape)"
    done = subprocess.run([sys.executable, "-c", code, corpus / "low" / "low0.wav"], capture_output=True, text=True)
    assert done.stdout.strip() == "(1, 336)", done.stderr
