"""`earmark demo`."""

import tempfile
from pathlib import Path

import numpy as np

from earmark.corpus.synthetic import DEMO_CLASSES, write_demo_sound
from earmark.files import PathLike
from earmark.inference.evaluate import Evaluation, evaluate
from earmark.progress import log
from earmark.training.train import train

_PER_CLASS = {"labelled": 3, "unlabelled": 60, "test": 30}


def demo(out: PathLike | None = None, *, seed: int = 0, steps: int = 500) -> Evaluation:
    """Synthesise sounds, train on a few labels with no download, and score on new ones. `out` keeps the files."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, random = Path(out or scratch), np.random.default_rng(seed)
        log.info("These sounds are synthetic: the score shows that earmark works, not how well it does on real audio.")
        for name in DEMO_CLASSES:
            places = {"labelled": f"train/{name}", "unlabelled": "train/unlabelled", "test": f"test/{name}"}
            for part, place in places.items():
                for number in range(_PER_CLASS[part]):
                    write_demo_sound(folder / place / f"{name}-{number}.wav", name, random)
        train(folder / "train", folder / "model", recipe="scratch", settings={"steps": steps}, seed=seed)
        return evaluate(folder / "model", folder / "test", picture=folder / "confusion.png" if out else None)
