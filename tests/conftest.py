import os
import tempfile

import pytest
import torch
from cluster import LoopbackCluster
from helpers import TINY, write_corpus
from hypothesis import settings
from tiny_encoders import save_tiny

import earmark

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


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


@pytest.fixture
def ray_cluster():
    with LoopbackCluster() as cluster:
        yield cluster
