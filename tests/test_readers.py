"""Whatever way a table or TOML file is saved, it reads as what was typed."""

import csv
import io
import json

import pytest
from helpers import tone, write
from hypothesis import given
from hypothesis import strategies as st

from earmark.data.reader import read_corpus
from earmark.learners.recipe_files import parse_setting, resolve
from earmark.studies.compare import read_scores
from earmark.studies.design import read_design, systems_of

NAMES = st.sampled_from(["dog", "chouette âgée", "a, b", "c;d", 'the "owl"', "<b>", "über 2"])
TEXT = st.fixed_dictionaries(
    {"encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), "newline": st.sampled_from(["\n", "\r\n"])}
)
SPANS = st.lists(st.tuples(st.integers(0, 10**5), st.integers(1, 999), NAMES), min_size=1, max_size=5).map(
    lambda spans: [(at / 8, (at + length) / 8, name) for at, length, name in {s[0]: s for s in spans}.values()]
)


@st.composite
def spreadsheets(draw, separators=",;\t"):
    """A way to save rows: separator, decimal mark, quoting, encoding, line ends, a title and blank rows."""
    separator, text = draw(st.sampled_from(separators)), draw(TEXT)
    mark = "." if separator == "," else draw(st.sampled_from(".,"))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    above, below = (draw(st.sampled_from(extra)) for extra in ([[], [["My survey"], []]], [[], [["", ""], []]]))

    def save(path, rows):
        cells = [
            [str(c).replace(".", mark) if isinstance(c, float) else c for c in row] for row in above + rows + below
        ]
        csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n").writerows(cells)
        path.write_text(out.getvalue(), **text)
        return path

    return save


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("readers") / "dawn.wav", tone(440)).parent


def spans_in(data):
    return [(clip.start, clip.end, clip.label) for clip in read_corpus(data).clips if clip.label]


@given(SPANS, spreadsheets())
def test_clip_tables(folder, spans, save):
    rows = [["Start", "End", "Label", "Path"], *([*span, "dawn.wav"] for span in spans)]
    assert spans_in(save(folder / "clips.csv", rows)) == spans


@given(SPANS, spreadsheets("\t"), st.sampled_from([[], [["start", "end", "label"]]]))
def test_audacity_tracks(folder, spans, save, header):
    (folder / "clips.csv").unlink(missing_ok=True)
    save(folder / "dawn.txt", header + spans)
    assert spans_in(folder) == spans


@given(SPANS, spreadsheets("\t"))
def test_raven_tables(folder, spans, save):
    save(folder / "dawn.txt", [["Begin Time (s)", "End Time (s)", "Annotation"], *spans])
    assert spans_in(folder) == spans


def test_a_track_whose_first_row_is_damaged_is_named_and_a_pitch_track_is_not_one(tmp_path, caplog):
    folder = write(tmp_path / "dawn.wav", tone(440)).parent
    (folder / "dawn.txt").write_text("n/a\t2\tdog\n3\t4\towl\n")
    assert not spans_in(folder) and "line 1: start should be a plain number" in caplog.text
    (folder / "dawn.txt").write_text("time\tconfidence\tpitch\n0.1\t0.9\t440.5\n0.2\t0.9\t440\n")
    assert not spans_in(folder)


@given(st.lists(NAMES, min_size=2, max_size=4, unique=True), st.integers(2, 6), spreadsheets(), st.data())
def test_score_tables(folder, systems, cases, save, data):
    column = st.lists(st.integers(0, 100).map(lambda n: n / 100), min_size=cases, max_size=cases)
    scores = {name: data.draw(column) for name in systems}
    rows = [["class", *systems], *([f"c{n}", *row] for n, row in enumerate(zip(*scores.values(), strict=True)))]
    assert read_scores(save(folder / "scores.csv", rows)) == scores


@given(st.integers(1, 10**6), st.floats(0, 50), st.integers(0, 2), TEXT)
def test_a_setting_means_the_same_in_a_recipe_a_study_and_a_command(folder, steps, epsilon, style, text):
    attack = [f"attack.epsilon = {epsilon}", f"attack = {{ epsilon = {epsilon} }}", f'"attack.epsilon" = {epsilon}']
    lines = f'method = "deep-co-training"  # déjà vu\nsteps = {steps}\nfeatures.hop = "auto"\n{attack[style]}'
    (folder / "recipe.toml").write_text(f'base = "cheifa2022"\n{lines}', **text)
    (folder / "study.toml").write_text(f'[settings]\nrecipe = "cheifa2022"\n{lines}', **text)
    typed = ["method=deep-co-training", f"steps={steps}", f"epsilon={epsilon}", "hop=auto"]
    recipes = [
        resolve(folder / "recipe.toml", {}),
        systems_of(read_design(folder / "study.toml"), None, 2)[0].recipe,
        resolve("cheifa2022", dict(map(parse_setting, typed))),
    ]
    assert len({json.dumps(recipe.spec()) for recipe in recipes}) == 1
    assert (recipes[0].steps, recipes[0].attack.epsilon, recipes[0].features.hop) == (steps, epsilon, None)
