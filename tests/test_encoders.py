import os
import shutil

import numpy as np
import pytest
import torch
import transformers
from helpers import CLASSES, TINY, run, same_weights, seeded
from tiny_encoders import FAMILIES, save_tiny

import earmark
from earmark import EarmarkError
from earmark.encoders import Embedder
from earmark.methods import Method


def pretrained(family, folder):
    return Embedder.pretrained([str(save_tiny(family, folder))]).encoders[0]


def noise(samples):
    return 0.1 * torch.randn(1, samples, generator=seeded()) * torch.linspace(0, 1, samples)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_trains_and_predicts_with_its_source_gone(corpus, held_out, tmp_path, family):
    source = save_tiny(family, tmp_path)
    model = earmark.train(held_out, tmp_path / "m", settings={"encoder": source})
    shutil.rmtree(source)
    clips = [corpus / name / f"{name}0.wav" for name in CLASSES]
    found = earmark.predict(tmp_path / "m", clips)
    assert [each.label for each in found] == CLASSES and found == earmark.predict(model, clips)


def test_whisper_matches_the_library(tmp_path):
    ours, clip = pretrained("whisper", tmp_path), noise(480_000)
    theirs = transformers.AutoModel.from_pretrained(tmp_path / "whisper").encoder
    features = transformers.WhisperFeatureExtractor()(clip.numpy(), sampling_rate=16000, return_tensors="pt")
    expected = theirs(features.input_features).last_hidden_state
    torch.testing.assert_close(theirs.layer_norm(ours.hidden_states(clip)[-1]), expected, atol=1e-3, rtol=0)


def test_the_image_resnet_matches_the_library(tmp_path):
    ours = pretrained("resnet", tmp_path)
    picture, theirs = ours.picture(noise(8000)), transformers.AutoModel.from_pretrained(tmp_path / "resnet")
    expected = theirs(picture, output_hidden_states=True).hidden_states[3]
    torch.testing.assert_close(torch.nn.Sequential(ours.stem, *ours.stages)(picture), expected)


def test_ast_and_clap_front_ends_match_the_library(tmp_path):
    clip = noise(16000)
    expected = transformers.ASTFeatureExtractor(max_length=128)(clip[0].numpy(), sampling_rate=16000).input_values
    np.testing.assert_allclose(
        pretrained("audio-spectrogram-transformer", tmp_path).filter_bank(clip), expected, atol=1e-3
    )
    clip = noise(70_000)
    expected = transformers.ClapFeatureExtractor(truncation="rand_trunc", frequency_min=50)(
        clip[0].numpy(), sampling_rate=48000
    )
    np.testing.assert_allclose(pretrained("clap", tmp_path).log_mel(clip), expected.input_features, atol=0.02)


@pytest.mark.parametrize("method", Method.registry)
def test_every_method_trains_a_head(corpus, held_out, encoder, method):
    model = earmark.train(corpus, method=method, settings=encoder | {"steps": 40, "batch_size": 16})
    assert earmark.evaluate(model, held_out).accuracy > 0.85


@pytest.mark.parametrize("method", ["supervised", "mean-teacher", "deep-co-training", "itermixup"])
def test_fine_tuning_changes_the_encoder(corpus, encoder, tmp_path, method):
    model = earmark.train(corpus, tmp_path / "m", method=method, settings=encoder | TINY | {"fine_tune": True})
    assert not same_weights(model.network.body[0].embedder, Embedder.pretrained(encoder["encoder"]))
    assert same_weights(model, earmark.load(tmp_path / "m"))


def test_training_again_embeds_nothing(corpus, encoder, monkeypatch):
    cold = earmark.train(corpus, settings=encoder)
    monkeypatch.setattr(Embedder, "forward", None)
    assert same_weights(cold, earmark.train(corpus, settings=encoder))


def test_with_no_network_the_error_names_scratch(corpus, tmp_path):
    done = run(
        "train",
        corpus,
        "--out",
        tmp_path / "m",
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)},
    )
    assert done.returncode == 1 and "--recipe scratch" in done.stderr and not (tmp_path / "m").exists()


def test_a_model_that_cannot_hear_or_wants_remote_code_is_refused(tmp_path):
    for config, cause in [
        ('{"model_type": "mine", "auto_map": {"AutoModel": "a.B"}}', "no remote code"),
        ('{"model_type": "clap_text_model"}', "cannot build"),
        ("{}", "format"),
    ]:
        (tmp_path / "config.json").write_text(config)
        with pytest.raises(EarmarkError, match=cause):
            Embedder.pretrained([str(tmp_path)])
