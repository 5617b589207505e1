import importlib.metadata
import json
import os
import subprocess
import sys

import pytest
from helpers import CLASSES, run

import earmark
from earmark import cli


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status or message, and its output."""

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["earmark", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr()

    return call


def test_help_imports_nothing_heavy():
    program = "import sys, earmark.cli; print(sorted({'torch', 'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_predicting_imports_no_slow_library(corpus, encoder, tmp_path):
    earmark.train(corpus, tmp_path / "m", settings=encoder)
    done = run(
        "predict", tmp_path / "m", corpus / "low" / "low0.wav", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ",low," in done.stdout and "torch" in imported
    assert not imported & {"transformers", "sklearn", "matplotlib", "torch._dynamo", "huggingface_hub"}


def test_a_command_that_loaded_triton_prints_nothing_at_exit():
    pytest.importorskip("triton")
    program = [sys.executable, "-c", "import triton, earmark.cli; earmark.cli.main()", "--version"]
    assert subprocess.run(program, capture_output=True, text=True, check=True).stderr == ""


def test_the_version_is_the_installed_one(command):
    code, said = command("--version")
    assert (code, said.out) == (0, f"earmark {importlib.metadata.version('earmark')}\n")


def test_every_public_name_resolves():
    assert all(callable(getattr(earmark, name)) for name in earmark.__all__)


def test_from_a_folder_to_predictions(command, corpus, held_out, tmp_path):
    model = tmp_path / "m"
    assert "33 clips in 3 classes" in command("inspect", corpus)[1].out
    code, said = command("train", corpus, "--out", model, "--method", "supervised", "--set", "steps=60")
    assert code == 0 and "windows of 0.5 s at 8000 Hz" in said.err
    lines = command("predict", model, held_out / "low", held_out / "high" / "high0.wav")[1].out.splitlines()
    assert lines[0] == "path,label,confidence" and [line.split(",")[1] for line in lines[1:]] == ["low"] * 6 + ["high"]
    scores = json.loads(command("evaluate", model, held_out, "--json", "--attack", "fgsm", "--set", "epsilon=1")[1].out)
    assert (scores["accuracy"], scores["macro_f1"], list(scores["per_class"])) == (1, 1, CLASSES)
    assert scores["confusion"] == [[6, 0, 0], [0, 6, 0], [0, 0, 6]] and scores["attack"]["epsilon"] == 1
    assert "trained on 15 of these" in command("evaluate", model, corpus)[1].out


def test_the_other_commands_print_their_results(command, corpus, tmp_path):
    (tmp_path / "t.csv").write_text("case,a,b\nx,1,2\ny,3,5\nz,1,7\n")
    (tmp_path / "s.toml").write_text('settings.recipe = "scratch"\naxes.steps = [10, 20]')
    assert "0/0/3" in command("compare", tmp_path / "t.csv")[1].out
    assert json.loads(command("compare", tmp_path / "t.csv", "--json")[1].out)["wilcoxon"][0]["p"] == 0.25
    assert (
        "10 runs"
        in command("study", tmp_path / "s.toml", "--data", corpus, "--out", tmp_path / "s", "--dry-run")[1].out
    )
    assert (
        "Wrote 2 clips"
        in command("suggest", corpus, "--count", 2, "--out", tmp_path / "p.csv", "--recipe", "scratch")[1].out
    )
    assert all(words in command("list")[1].out for words in ("freematch", "epsilon=0.02", "cheifa-attacks-laptop"))


def test_the_demo_says_it_is_synthetic_and_learns(caplog):
    caplog.set_level("INFO")
    assert earmark.demo(steps=150).accuracy > 0.6 and "synthetic" in caplog.text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("inspect missing", "missing: no such file"),
        ("train {data} --out m --recipe scrach", "Did you mean 'scratch'"),
        ("train {data} --out m --recipe scratch --device tpu", "Unknown device"),
        ("train {data} --out {data}/low/low0.wav/m --recipe scratch", "Cannot write"),
        ("predict {data} {data}", "not a model"),
        ("predict {model}/model.json {data}", "Name the folder"),
        ("compare {data}", "is a folder"),
        ("predict {model} missing.wav", "missing.wav: no such file"),
        ("predict {model} {data} --threshold 50", "from 0 to 1"),
        ("evaluate {model} {data}/unlabelled", "no labelled clips"),
        ("detect {model} {data} --out a.txt", "one recording"),
        ("detect {model} {data} --out a.csv --background hihg", "Did you mean 'high'"),
        ("export {model} --out m.txt", ".onnx"),
        ("fetch esc11", "Unknown data set"),
    ],
)
def test_bad_input_is_a_message(command, corpus, model, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    message, _ = command(*(word.format(data=corpus, model=model) for word in words.split()))
    assert message.startswith("Error: ") and cause in message and not list(tmp_path.iterdir())
