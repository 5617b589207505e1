import os
import tempfile

import pytest
import torch
from helpers import TINY, write_corpus, write_marked
from hypothesis import settings
from tiny_encoders import save_tiny

import earmark
from benchmarks.cluster import LoopbackCluster

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Tests run side by side, a thread each, and never touch the user's cache."""
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ |= {"EARMARK_CACHE": cache.name, "OMP_NUM_THREADS": "1"}
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), labelled=5, unlabelled=6, seed=0)


@pytest.fixture(scope="session")
def held_out(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("held_out"), labelled=6, unlabelled=0, seed=1)


@pytest.fixture(scope="session")
def model(corpus, tmp_path_factory):
    """A small model that has learnt the corpus."""
    folder = tmp_path_factory.mktemp("model") / "model"
    earmark.train(corpus, folder, method="supervised", settings=TINY | {"steps": 150, "batch_size": 16})
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """Settings for the default recipe with no download."""
    folder = tmp_path_factory.mktemp("encoders")
    return {"encoder": [str(save_tiny(family, folder)) for family in ("whisper", "resnet")]}


@pytest.fixture(scope="session")
def marked(tmp_path_factory):
    """Half of the events are marked."""
    return write_marked(tmp_path_factory.mktemp("marked"), 6, seed=0, keep=2)


@pytest.fixture(scope="session")
def fully_marked(tmp_path_factory):
    return write_marked(tmp_path_factory.mktemp("fully_marked"), 3, seed=1)


@pytest.fixture(scope="session")
def detector(marked, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector") / "model"
    earmark.train(marked, folder, settings=encoder | {"pasted": 24})
    return folder


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


@pytest.fixture
def ray_cluster():
    with LoopbackCluster() as cluster:
        yield cluster
