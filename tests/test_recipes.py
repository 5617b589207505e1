from pathlib import Path

import pytest

from earmark import EarmarkError
from earmark.data.clips import Corpus
from earmark.learners.gradient.batches import schedule
from earmark.learners.recipe_files import BUILT_IN, parse_setting, resolve
from earmark.methods import MixMatch


def recipe(name=None, *settings, layout=""):
    return resolve(name, dict(map(parse_setting, settings)), Corpus(Path(), [], layout))


def test_where_a_recipe_starts():
    assert recipe().method is None and recipe().encoder[0].source == "openai/whisper-base"
    assert recipe(None, "method=fixmatch").encoder == () and recipe(None, "method=fixmatch").network.name == "compact"
    assert recipe(None, "network=vgg").method.name == recipe("scratch").method.name
    assert recipe("default", "method=fixmatch").network.name == "mlp"


@pytest.mark.parametrize(
    ("name", "method", "layout", "expected"),
    [
        ("cheifa2022", "supervised", "", (64, 0.003, 100, "hamming")),
        ("cheifa2022", "mean-teacher", "", (64, 0.001, 100, "hamming")),
        ("cheifa2022", "deep-co-training", "", (100, 0.0005, 100, "hamming")),
        ("jain2023", "itermixup", "", (60, 0.001, 300, "hann")),
        ("jain2023", "mixmatch", "urbansound8k", (256, 0.001, 300, "hann")),
    ],
)
def test_the_papers_settings(name, method, layout, expected):
    found = recipe(name, f"method={method}", layout=layout)
    assert (found.batch_size, found.learning_rate, found.epochs, found.features.window) == expected
    assert (found.steps, found.weight_decay, found.features.hop, found.features.relative) == (None, 0, 512, False)
    assert found.rate == (22050 if layout else None)


def test_a_recipes_settings_for_a_method_survive_naming_it():
    for name in ("scratch", "default"):
        assert recipe(name, "method=mean-teacher").method.decay == 0.95
        assert recipe(name, "method=mean-teacher", "decay=0.5").method.decay == 0.5
    assert recipe("cheifa2022", "method=mean-teacher").method.decay == 0.999


def test_an_epoch_is_a_pass_over_the_longer_stream():
    assert schedule(recipe("jain2023"), 32, 288) == (30, 30, 300 * 10)
    assert schedule(recipe("cheifa2022"), 256, 64) == (80, 20, 100 * 4)
    assert schedule(recipe("cheifa2022", "method=supervised"), 320, 0) == (64, 0, 500)
    assert schedule(recipe("scratch", "method=supervised", "batch_size=10", "epochs=2"), 30, 0) == (10, 0, 6)


def test_ways_to_write_a_setting():
    found = recipe(
        "scratch",
        "method=itermixup",
        "weights=0.2,0.4",
        "attack.kappa=1",
        "attack=cw",
        "mixup=false",
        "weak=gain,noise",
    )
    assert (found.method.weights, found.method.mixup, found.attack.name, found.attack.kappa) == (
        (0.2, 0.4),
        False,
        "cw",
        1,
    )
    assert [transform.name for transform in found.weak.transforms] == ["gain", "noise"]
    assert recipe("jain2023", "features=mfcc").features.hop == 512
    assert resolve("scratch", {"method": MixMatch(views=3), "temperature": 0.3}).method.spec()["views"] == 3


def test_a_recipe_file_as_notepad_saves_it(tmp_path):
    text = 'base = "jain2023"\r\nsteps = 7\r\n[method]\r\nname = "fixmatch"\r\nthreshold = 0.5\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    found = recipe(tmp_path / "mine.toml", "steps=9")
    assert (found.steps, found.method.threshold, found.network.name) == (9, 0.5, "wrn28-2")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("stepz=1", "Did you mean 'steps'"),
        ("steps=0", "steps = 0.*greater than or equal to 1"),
        ("steps=many", "valid integer"),
        ("steps", "KEY=VALUE"),
        ("learning_rate=nan", "finite"),
        ("method=mixmach", "Did you mean 'mixmatch'"),
        ("method.tempreature=1", "Did you mean 'temperature'"),
        ("weights=[]", "at least 1"),
        ("weak=gian", "Did you mean 'gain'"),
        ("weak.probability=2", "less than or equal to 1"),
        ("clip_seconds=3600", "less than or equal to 60"),
        ("fine_tune=true", "needs a method and an encoder"),
    ],
)
def test_a_bad_setting_names_the_cause(setting, cause):
    with pytest.raises(EarmarkError, match=cause):
        recipe("scratch", "method=itermixup", setting)


@pytest.mark.parametrize(("text", "cause"), [('base = "r.toml"', "itself"), ("steps = ", "line 1|end of document")])
def test_a_bad_recipe_file(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(EarmarkError, match=cause):
        recipe(tmp_path / "r.toml")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_resolved_recipe_resolves_to_itself(name):
    recipe = resolve(name, {"method": "fixmatch", "steps": 7, "epochs": 3})
    assert recipe.steps == 7 and resolve(recipe, {}).spec() == recipe.spec()
