"""Input past each stated limit is refused by a process that has little memory and processor time to spare."""

import json
import multiprocessing
import re
import resource
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import study_file, write

import earmark
from earmark import EarmarkError, limits

SPARE_BYTES, SPARE_CPU_SECONDS = 2**28, 60
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is set from /proc")


def _cap():
    for name in earmark.__all__:
        getattr(earmark, name)
    used = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(resource.getrusage(0).ru_utime) + SPARE_CPU_SECONDS,) * 2)


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _cap) as pool:
        yield lambda job, *arguments, **options: pool.submit(job, *arguments, **options).result()


def test_the_cap_bites(capped):
    with pytest.raises(MemoryError):
        capped(bytearray, 2 * SPARE_BYTES)


@pytest.mark.parametrize(
    ("shape", "rate", "cause"),
    [((10**6,), 1, "rate of 1 Hz"), ((99,), 2**30, "outside the limits"), ((99, 1000), 8000, "the limit is 64")],
)
def test_rate_and_channels(capped, model, tmp_path, shape, rate, cause):
    with pytest.raises(EarmarkError, match=cause):
        capped(earmark.predict, model, write(tmp_path / "a.wav", np.zeros(shape), rate))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"clip_seconds": 86_400}, "less than or equal to 60"),
        ({"rate": 10**9}, "less than or equal to 768000"),
        ({"batch_size": 10**9}, "less than or equal to 8192"),
        ({"clip_seconds": 60, "hop": 8, "fft_size": 32_768}, "pass the limit"),
    ],
)
def test_settings(capped, corpus, settings, cause):
    with pytest.raises(EarmarkError, match=cause):
        capped(earmark.train, corpus, recipe="scratch", settings=settings)


def test_classes(capped, tmp_path):
    (tmp_path / "t.csv").write_text("path,label\n" + "".join(f"{n}.wav,c{n}\n" for n in range(20_000)))
    for job, more in [(earmark.train, ()), (earmark.plan_study, ()), (earmark.suggest, (5,))]:
        with pytest.raises(EarmarkError, match="20000 classes; the limit is"):
            capped(job, *["jain-weights"] * (job is earmark.plan_study), tmp_path / "t.csv", *more)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[axes]\n" + "".join(f"a{n} = [1, 2, 3]\n" for n in range(40)), "runs, and the limit is"),
        (f"seeds = {list(range(10**5))}", "runs, and the limit is"),
        ("axes" + ".a" * 10**5 + " = [1]", "nested deeper"),
        ("axes.a = " + "[" * 10**5, "not valid TOML"),
        ("#" * (limits.MAX_TOML_BYTES + 1), "larger than the limit"),
    ],
    ids=["axes", "seeds", "dots", "brackets", "size"],
)
def test_study_files(capped, corpus, tmp_path, text, cause):
    with pytest.raises(EarmarkError, match=cause):
        capped(earmark.study, study_file(tmp_path, text), corpus, tmp_path / "out")


def test_a_large_grid_under_the_limit_is_planned(capped, corpus, tmp_path):
    text = f'fold_count = 2\nsettings.method = "supervised"\naxes.learning_rate = {list(range(1, 1501))}'
    assert len(capped(earmark.plan_study, study_file(tmp_path, text), corpus)) == 3000


def test_tables_and_folders(capped, tmp_path):
    with open(tmp_path / "t.csv", "wb") as file:
        file.truncate(10**10)
    with pytest.raises(EarmarkError, match="larger than the limit"):
        capped(earmark.inspect, tmp_path / "t.csv")
    (tmp_path / "wide.csv").write_text("".join(",".join(f"{c}{n}" for n in range(50_000)) + "\n" for c in "s12"))
    with pytest.raises(EarmarkError, match="2 to 200 systems"):
        capped(earmark.compare, tmp_path / "wide.csv")
    tmp_path.joinpath(*"a" * 100).mkdir(parents=True)
    with pytest.raises(EarmarkError, match="nested deeper"):
        capped(earmark.inspect, tmp_path)


@pytest.mark.parametrize("claim", [{"encoder_ffn_dim": 10**6}, {"encoder_layers": 10**8}])
def test_a_model_that_claims_more_than_its_weights_hold(capped, tmp_path, claim):
    folder = shutil.copytree(Path(__file__).with_name("stored") / "0.1.0" / "frozen", tmp_path / "model")
    saved = json.loads((folder / "model.json").read_text())
    saved["front_end"]["encoders"][0] |= claim
    (folder / "model.json").write_text(json.dumps(saved))
    with pytest.raises(EarmarkError, match="describes more than"):
        capped(earmark.load, folder)
