"""The manual's examples run as written, but with few steps and tiny encoders."""

import re
import shlex
import shutil
import tomllib

import pytest
from helpers import ROOT
from typer.testing import CliRunner

from earmark.catalogue import reference
from earmark.cli import app
from earmark.encoders import kinds
from earmark.learners import recipe_files
from earmark.learners.recipe_files import resolve

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture
def workplace(marked, fully_marked, corpus, held_out, model, encoder, tmp_path, monkeypatch):
    for name, folder in {
        "recordings": corpus,
        "checked": held_out,
        "survey": marked,
        "survey-checked": fully_marked,
    }.items():
        shutil.copytree(folder, tmp_path / name)
    shutil.copy(held_out / "low" / "low0.wav", tmp_path / "clip.wav")
    (tmp_path / "study.toml").write_text(blocks("studies.md", "toml")[0])
    checked, tiny = (
        recipe_files._checked,
        dict(zip(["openai/whisper-base", "microsoft/resnet-50"], encoder["encoder"], strict=True)),
    )
    config, load = kinds.read_config, kinds.EncoderNet.load_checked
    monkeypatch.setattr(kinds, "read_config", lambda source: config(tiny.get(source, source)))
    monkeypatch.setattr(kinds.EncoderNet, "load_checked", lambda net, source: load(net, tiny.get(source, source)))
    monkeypatch.setattr(recipe_files, "_checked", lambda values: checked(values).but(steps=2, batch_size=4))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("page", "made"), [("tutorial.md", "small.onnx"), ("recipes.md", "c"), ("studies.md", "results/report.html")]
)
def test_commands(workplace, page, made):
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line)[1:]
        result = CliRunner().invoke(app, [*words, "--help"] if words[0] == "label" else words, catch_exceptions=False)
        assert result.exit_code == 0, line
    assert (workplace / made).exists()
    if page == "tutorial.md":
        exec(blocks("deployment.md", "python")[0], names := {})
        assert names["probabilities"].sum() == pytest.approx(0.01), "silence is no class"


@pytest.mark.parametrize(("page", "printed"), [("python.md", "low"), ("methods.md", "'consistency'")])
def test_programs(workplace, model, page, printed, capsys, monkeypatch):
    for axis in recipe_files._AXES.values():
        monkeypatch.setattr(axis, "registry", dict(axis.registry))
    shutil.copytree(model, workplace / "model")
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    assert printed in capsys.readouterr().out


def test_the_example_recipe(tmp_path):
    (tmp_path / "r.toml").write_text(text := blocks("recipes.md", "toml")[0])
    assert list(resolve(tmp_path / "r.toml", {}).method.weights) == tomllib.loads(text)["method"]["weights"]


def test_the_reference_is_current():
    assert (DOCS / "reference.md").read_text() == reference() + "\n"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
