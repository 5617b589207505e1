import re
import shutil
import subprocess

import numpy as np
import pytest
from helpers import CLASSES, COMMAND, open_page, read_rows, sound, wait_for, write
from selenium import webdriver

import earmark
from earmark import EarmarkError
from earmark.data.reader import labels_file, read_corpus


def true_class(name):
    return re.match("[a-z]+", name)[0]


@pytest.fixture
def pile(corpus, tmp_path):
    return shutil.copytree(corpus / "unlabelled", tmp_path / "pile")


def test_the_first_picks_cover_the_classes_and_train_once_filled_in(pile, encoder, held_out, tmp_path):
    out = tmp_path / "elsewhere" / "picks.csv"
    earmark.suggest(pile, 3, out, settings=encoder)
    rows = read_rows(out)
    assert [list(row) for row in rows] == [["path", "label"]] * 3 and not any(row["label"] for row in rows)
    out.write_text(
        "path,label\n" + "".join(f"{row['path']},{true_class(row['path'].split('/')[-1])}\n" for row in rows)
    )
    model = earmark.train(out, unlabelled=pile, settings=encoder)
    assert model.classes == CLASSES and len(model.record.unlabelled) == 15
    assert earmark.evaluate(model, held_out).accuracy == 1
    with pytest.raises(EarmarkError, match="your own work"):
        earmark.suggest(pile, 3, out, settings=encoder)
    assert len(earmark.suggest(out, 99, unlabelled=pile, settings=encoder).clips) == 15


def test_a_swapped_label_is_the_most_suspect(corpus, encoder, tmp_path):
    data = shutil.copytree(corpus, tmp_path / "data")
    shutil.move(data / "low" / "low1.wav", data / "high")
    doubted = [suspect for suspect in earmark.suggest(data, 0, settings=encoder).suspects if suspect.probably_wrong]
    assert [(suspect.clip.path.name, suspect.likelier) for suspect in doubted] == [("low1.wav", "low")]


def test_windows_of_a_recording_are_labelled_and_read_back(tmp_path):
    random = np.random.default_rng(0)
    write(tmp_path / "night.wav", np.concatenate([sound(name, random) for name in CLASSES for _ in range(20)]))
    page = open_page(tmp_path)
    state = page.post("/label", json={"number": page.get("/state").json["clip"]["number"], "label": "=owl"}).json
    [clip] = [clip for clip in read_corpus(tmp_path).clips if clip.label]
    assert (clip.label, clip.end - clip.start, state["clips"]) == ("=owl", 5, 6)
    assert open_page(tmp_path).get("/state").json["labelled"] == 1


def test_other_sites_and_other_files_are_refused(pile):
    page = open_page(pile)
    sent = {"number": page.get("/state").json["clip"]["number"], "label": "x"}
    for headers in [{"Origin": "http://other.example"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "cross-site"}]:
        assert page.post("/label", json=sent, headers=headers).status_code in (400, 403)
        assert page.get("/clips/0.wav", headers=headers).status_code in (400, 403)
    assert page.post("/label", data=sent).status_code == 415 and page.post("/label", json=[1]).status_code == 400
    assert {page.get(url).status_code for url in ["/clips/18.wav", "/clips/-1.wav", "/static/../server.py"]} == {404}
    assert read_rows(labels_file(pile)) == []


@pytest.fixture
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_labelling_in_a_browser_survives_a_kill(pile, browser):
    audio = {path: path.read_bytes() for path in pile.iterdir()}

    def text(name):
        return browser.find_element("id", name).text

    def press(keys, status):
        webdriver.ActionChains(browser).send_keys(keys).perform()
        wait_for(lambda: text("status").startswith(status), 20)

    words = [*COMMAND, "label", pile, "--recipe", "scratch", "--no-browser", "--round-size", "3"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            browser.get(next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line))))
            first = wait_for(lambda: text("name"), 20)
            wait_for(lambda: browser.execute_script("return spectrogram.naturalWidth && audio.duration == 0.5"), 20)
            press("n<b>one\n", f"Saved: {first} is <b>one")
            second = text("name")
            press("1", f"Saved: {second}")
            press("u", f"Saved: {first}")
            assert text("name") == second and len(read_rows(labels_file(pile))) == 1
            press("ntwo\n", f"Saved: {second} is two")
            press("s", "Skipped")
            assert "Round 2" in text("counts") and "The model guesses" in text("guess")
            fourth = text("name")
            press("\n", f"Saved: {fourth}")
        finally:
            server.kill()
    labels = {clip.path.name: clip.label for clip in read_corpus(pile).clips if clip.label}
    assert labels.keys() == {first, second, fourth} and (labels[first], labels[second]) == ("<b>one", "two")
    assert all(path.read_bytes() == content for path, content in audio.items())
