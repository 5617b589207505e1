"""How soon the labelling page answers a key with ten hours loaded, while it embeds and retrains. Needs Chromium."""

import re
import shutil
import subprocess
import sys
import time

import numpy as np
import soundfile
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from earmark.audio.decode import read

_PRESS = """
const [key, done] = arguments, name = document.querySelector("#name"), before = name.innerText;
const start = performance.now();
document.body.dispatchEvent(new KeyboardEvent("keydown", {key, code: `Digit${key}`, bubbles: true}));
const shown = () => name.innerText !== before && document.querySelector("#clip-view img").complete;
const look = () => shown() ? done(performance.now() - start) : requestAnimationFrame(look);
look();
"""


def keys(data, scratch):
    yield "hours", "until it serves (s)", "median key to next picture (ms)", "slowest of 30 (ms)"
    samples = np.concatenate([read(path, 22_050) for path in sorted((data / "nips4b" / "audio").iterdir())])
    for number in range(20):
        half_hour = np.roll(samples, number * 1_000_003)[: 1800 * 22_050]
        soundfile.write(scratch / f"{number}.wav", half_hour.clip(-1, 1), 22_050)
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    command, start = [sys.executable, "-m", "earmark", "label", scratch, "--no-browser"], time.perf_counter()
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser,
    ):
        try:
            browser.get(next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line))))
            WebDriverWait(browser, 60).until(lambda _: browser.find_element("id", "name").text)
            serving, delays = time.perf_counter() - start, []
            for name in ("bird", "other"):
                webdriver.ActionChains(browser).send_keys(f"n{name}", webdriver.Keys.ENTER).pause(1).perform()
            for press in range(30):
                delays.append(browser.execute_async_script(_PRESS, "12"[press % 2]))
                time.sleep(0.7)
        finally:
            server.kill()
    yield 10, serving, float(np.median(delays)), float(max(delays))
