"""The labelling page in real browsers, with mouse and keyboard mixed."""

import re
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from helpers import COMMAND, read_rows, wait_for
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

import earmark
from earmark.data.reader import labels_file, read_corpus


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "disable-background-networking",
        "window-size=1280,800",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def firefox():
    if not (shutil.which("geckodriver") and (program := shutil.which("firefox") or shutil.which("firefox-esr"))):
        pytest.skip("Firefox and its driver are not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        yield driver


class Page:
    def __init__(self, browser, server):
        self.browser, self.server = browser, server

    def find(self, selector):
        return wait_for(lambda: self.browser.find_elements("css selector", selector), 20)[0]

    def text(self, selector):
        return self.browser.execute_script("return document.querySelector(arguments[0])?.innerText", selector) or ""

    def press(self, keys, status=None):
        ActionChains(self.browser).send_keys(keys.replace("\n", Keys.ENTER)).perform()
        if status:
            self.says(status)

    def says(self, status):
        with suppress(AssertionError):
            wait_for(lambda: status in self.text("#status"), 20)
        assert status in self.text("#status")


@contextmanager
def serving(browser, data, *options):
    """Ends with a kill, so what is asserted afterwards was on disk already."""
    with subprocess.Popen(
        [*COMMAND, "label", data, "--no-browser", *options], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            browser.get(next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line))))
            (page := Page(browser, server)).find("nav .on")
            yield page
        finally:
            server.kill()


def saved(data):
    return [row["label"] for row in read_rows(labels_file(data))]


def test_labelling_clips(corpus, tmp_path, chromium):
    pile = shutil.copytree(corpus / "unlabelled", tmp_path / "pile")
    with serving(chromium, pile, "--recipe", "scratch", "--round-size", "3") as page:
        page.press("n<b>one\n", f"Saved: {page.text('#name')} is <b>one")
        page.press("thunder\n", "is thunder")
        page.press("ursus\n", "is ursus")
        assert saved(pile) == ["<b>one", "thunder", "ursus"], "letters in a row are a name, and not shortcuts"
        page.find("#undo").click()
        page.says("Undone")
        assert "ursus" not in page.text("#classes")

        page.press("2", "is thunder")
        wait_for(lambda: "The model guesses" in page.text("#guess"), 20)
        for _ in range(2):  # Enter must not press Undo again
            page.press("\n", f"Saved: {page.text('#name')}")
        ActionChains(chromium).click(page.find("#classes button")).pause(0.15).click().perform()
        time.sleep(0.4)
        assert len(saved(pile)) == 6, "a double-click is one label"

        first, address = chromium.current_window_handle, chromium.current_url
        chromium.switch_to.new_window()
        chromium.get(address)
        page.find("nav .on")
        page.press("u", "nothing to undo")
        chromium.close()
        chromium.switch_to.window(first)
        page.find("#play").click()
        page.press("s", "Skipped")

        page.server.kill()
        page.press("1", "Not saved")
        assert 0 <= page.find("#status").location["y"] < 200
    assert len(saved(pile)) == 6


def test_marking_searching_and_reviewing(fully_marked, detector, encoder, tmp_path, chromium):
    survey = shutil.copytree(fully_marked, tmp_path / "survey", ignore=shutil.ignore_patterns("*.txt"))
    earmark.detect(detector, survey, events := tmp_path / "events.csv")
    with serving(chromium, survey, "--review", events, "--set", f"encoder={','.join(encoder['encoder'])}") as page:
        page.find("#review .card").click()
        page.press(Keys.DELETE, "1 rejected")
        wait_for(lambda: not chromium.find_elements("css selector", ".card.on"), 20)
        page.find("#review-cards button").click()
        page.press("\n", "accepted")
        wait_for(lambda: page.text("#waiting").startswith("0 "), 20)
        assert re.search(r"\d+% to \d+%", page.text("#precision"))

        page.find("[data-tab=recording]").click()
        view = page.find("#recording-view .view")
        assert "0:00:10" in view.text and "3 kHz" in view.text
        ActionChains(chromium).click_and_hold(view).move_by_offset(view.size["width"] / 15, -40).release().perform()
        page.press("owl\n", "is owl")
        page.press("1", "is owl and high")
        page.find("#checked").click()
        page.says("fully checked")
        page.find("#mark-like").click()
        page.find("#similar .card").click()
        page.press("fox\n", "1 labelled fox")

        page.find("[data-tab=labels]").click()
        page.find("#class-list input[aria-label^='Rename fox']").send_keys("es\n")
        page.says("fox is now foxes")
    clips = read_corpus(survey).clips
    [mark] = [clip for clip in clips if clip.label == "high;owl"]
    assert (mark.start, mark.end, *mark.band) == pytest.approx((5, 5.66, 2000, 2500), rel=0.02)
    assert {"foxes", "background"} <= {clip.label for clip in clips} and "high" in {clip.absent for clip in clips}


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_playback(corpus, tmp_path, request, name):
    browser = request.getfixturevalue(name)
    with serving(browser, shutil.copytree(corpus / "unlabelled", tmp_path / "pile"), "--recipe", "scratch") as page:
        page.find("#speed option[value='0.1']").click()
        page.find("#play").click()
        script = "return document.querySelector('.view img').naturalWidth && audio.played.length && audio.duration"
        wait_for(lambda: browser.execute_script(script) == 5, 20)
        page.press("owl\n", "is owl")
