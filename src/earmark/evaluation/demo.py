"""`earmark demo`."""

import tempfile
from pathlib import Path

import numpy as np

from earmark.data.synthetic import DEMO_CLASSES, write_demo_sound
from earmark.errors import EarmarkError
from earmark.evaluation.clips import Evaluation
from earmark.evaluation.evaluate import evaluate
from earmark.files import PathLike
from earmark.learners.train import train
from earmark.progress import log

_PER_CLASS = {"labelled": 3, "unlabelled": 60, "test": 30}


def demo(out: PathLike | None = None, *, seed: int = 0, steps: int = 500) -> Evaluation:
    """Synthesise sounds, train on a few labels with no download, and score on new ones. `out` keeps the files."""
    if out and Path(out).exists() and (Path(out).is_file() or any(Path(out).iterdir())):
        raise EarmarkError(f"{out} already holds files, and the demo would add its own. Choose a new or empty folder.")
    with tempfile.TemporaryDirectory() as scratch:
        folder, random = Path(out or scratch), np.random.default_rng(seed)
        log.info("These sounds are synthetic: the score shows that earmark works, not how well it does on real audio.")
        for name in DEMO_CLASSES:
            places = {"labelled": f"train/{name}", "unlabelled": "train/unlabelled", "test": f"test/{name}"}
            for part, place in places.items():
                for number in range(_PER_CLASS[part]):
                    write_demo_sound(folder / place / f"{name}-{number}.wav", name, random)
        train(folder / "train", folder / "model", recipe="scratch", settings={"steps": steps}, seed=seed)
        result = evaluate(folder / "model", folder / "test", picture=folder / "confusion.png" if out else None)
        assert isinstance(result, Evaluation)
        return result
