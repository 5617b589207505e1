import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import torch
from helpers import RATE, real_data, soundscape
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import earmark
from earmark.audio.decode import read
from earmark.audio.features import AboveFloor
from earmark.data import files
from earmark.embeddings.stored import Stored, quickened, short_floats
from earmark.encoders.base import from_the_floor
from earmark.encoders.eight_bit import uses_eight_bits
from earmark.encoders.pyramid import pretrained_pyramid
from earmark.inference import sources
from earmark.store import Store, packed, unpacked

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(files, "_SETTLED_NS", -1)
    return tmp_path / "cache"


def forbid_encoding(monkeypatch):
    for kind in Stored.__subclasses__():
        monkeypatch.setattr(kind, "_outputs", lambda *_: pytest.fail("a window was encoded again"))


def put(*numbers, kind="embeddings"):
    with Store(kind, "test") as store:
        for number in numbers:
            store.put(str(number), np.full(1000, number))


def held(kind="embeddings"):
    return sorted(int(array[0]) for array in Store(kind, "test").get(map(str, range(200))).values())


@given(st.lists(arrays(st.sampled_from(["i1", "u2", "f2", "f8", "?"]), array_shapes(min_side=0)), min_size=1))
def test_packing_loses_nothing(given):
    found = unpacked(packed([array.T for array in given]))
    assert [(a.dtype, a.shape, a.tobytes()) for a in found] == [(a.dtype, a.T.shape, a.T.tobytes()) for a in given]


def test_damage_is_a_miss():
    content = packed([np.arange(500)]).copy()
    content[len(content) // 2] ^= 1
    assert unpacked(content) is None and unpacked(np.zeros(99, np.uint8)) is None


@given(st.floats(1e-3, 5e4), st.sampled_from([-1, 1]))
def test_short_floats_keep_seven_bits(size, sign):
    assert float(short_floats(torch.tensor([sign * size]))[0]) == pytest.approx(sign * size, rel=2**-7 * 1.1)


def test_processes_share_a_store_and_small_shards_are_joined(cache):
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        list(pool.map(put, range(100)))
    put(100)
    assert held() == list(range(101)) and len(list(cache.rglob("*.safetensors"))) < 40


def test_the_limit_takes_embeddings_before_results_and_spares_other_files(cache, monkeypatch):
    put(7, kind="results")
    (mine := cache / "results" / "mine.safetensors").write_text("not earmark's")
    monkeypatch.setenv("EARMARK_CACHE_GB", "0.00003")
    for number in range(6):
        put(number)
    assert sum(earmark.cache().bytes_by_kind.values()) <= 30_000 and held("results") == [7] and len(held()) == 2
    opened = Store("results", "test")
    assert not earmark.cache(clear=True).bytes_by_kind and mine.exists() and not opened.get(["7"])


def test_a_second_detector_neither_decodes_nor_encodes(marked, fully_marked, encoder, tmp_path, monkeypatch, cache):
    first, second = (earmark.train(data, settings=encoder | {"pasted": 8}) for data in (marked, fully_marked))
    soundscape(path := tmp_path / "new.wav", 40, np.random.default_rng(5))
    alone = [(e.start, e.end, e.label) for e in earmark.detect(second, read(path, RATE), rate=RATE)]
    earmark.detect(first, path)
    forbid_encoding(monkeypatch)
    monkeypatch.setattr(sources, "open_audio", lambda *_: pytest.fail("the file was decoded again"))
    assert [(e.start, e.end, e.label) for e in earmark.detect(second, path)] == alone and len(alone) > 20


def test_search_leaves_what_detect_needs(marked, encoder, tmp_path, monkeypatch):
    detector = earmark.train(marked, settings={"encoder": encoder["encoder"][1], "pasted": 8})
    planted = soundscape(path := tmp_path / "site" / "long.wav", 200, np.random.default_rng(5))
    found = earmark.search(path.parent, (path, *planted[0][:2]), 30, settings=encoder)
    assert min(np.diff(sorted(match.start for match in found))) > 1, "stretches overlap, but give a place only once"
    forbid_encoding(monkeypatch)
    assert len(earmark.detect(detector, path)) > 100


def test_sketches_that_are_evicted_under_a_job_are_made_again(detector, tmp_path, monkeypatch, cache):
    soundscape(path := tmp_path / "new.wav", 40, np.random.default_rng(5))
    expected, opening = earmark.detect(detector, path), Stored.__init__
    shutil.rmtree(cache / "results")

    def open_then_evict(*given):
        opening(*given)
        for shard in (cache / "embeddings").rglob("*.safetensors"):
            shard.unlink()

    monkeypatch.setattr(Stored, "__init__", open_then_evict)
    assert earmark.detect(detector, path) == expected


def test_predict_and_evaluate_use_what_train_stored(corpus, encoder, monkeypatch):
    model = earmark.train(corpus, settings=encoder)
    exact = earmark.predict(model, corpus, precision="float32")
    forbid_encoding(monkeypatch)
    assert earmark.evaluate(model, corpus).accuracy == 1
    assert [p.confidence for p in earmark.predict(model, corpus)] == pytest.approx(
        [p.confidence for p in exact], abs=0.05
    )


@pytest.mark.skipif(not uses_eight_bits(CPU, "auto"), reason="eight bits are for x86")
def test_eight_bits_stay_near_float32_on_field_recordings():
    paths = sorted((real_data("nips4b") / "audio").iterdir())[::100]
    sounds = torch.from_numpy(np.stack([np.resize(read(path, 44_100), 441 * 256) for path in paths]))
    above, pyramid = AboveFloor(bands=128, hop=441, fft_size=1024).build(44_100)(sounds) + 60, pretrained_pyramid([])[0]
    with torch.no_grad():
        found, expected = quickened(pyramid, CPU, "auto", from_the_floor).stages(above), pyramid.stages(above)
    for ours, exact in zip(found, expected, strict=True):
        assert 0 < (ours - exact).norm() < 0.25 * (exact - exact.mean((0, 1))).norm()
