"""How long runs will take here, from a few timed steps on a few clips."""

import logging
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from earmark.data.clips import Corpus
from earmark.hardware import pick_device
from earmark.learners.base import Training
from earmark.learners.fitting import fit
from earmark.progress import quietly, timing, track
from earmark.studies.runs import Run

_CLIPS, _STEPS = 16, 5


def estimate_seconds(runs: Sequence[Run], device: str) -> list[float]:
    """One trial for each kind of step."""
    kinds = [_kind(run) for run in runs]
    examples = dict(zip(kinds, runs, strict=True))
    trials = {kind: _trial(run, pick_device(device)) for kind, run in track(examples.items(), "Timing", len(examples))}
    return [
        trials[kind] * (run.steps or len(run.train) + len(run.fold.test)) * _trainings(run)
        for kind, run in zip(kinds, runs, strict=True)
    ]


def _trainings(run: Run) -> int:
    """At most: pruning saves some of a search's."""
    tuning = run.system.tuning
    return 1 + bool(tuning.tune) * (tuning.tune + 1) * (
        len({clip.fold for clip in run.train} - {""}) or tuning.tune_folds
    )


def _kind(run: Run) -> str:
    free = ("steps", "epochs", "learning_rate", "weight_decay", "warm_up")
    return repr({key: value for key, value in run.recipe.outcome_spec().items() if key not in free})


def _trial(run: Run, device: torch.device) -> float:
    """Seconds for each step or, for a recipe with no steps, for each clip."""
    firsts = {clip.label: clip for clip in run.train}
    clips = list(dict.fromkeys([*firsts.values(), *run.train[:: max(len(run.train) // _CLIPS, 1)]]))
    start = time.perf_counter()
    with quietly(logging.ERROR), timing("Training") as steps:
        fit(Corpus(Path(str(run)), clips), Training(run.recipe.but(steps=_STEPS), run.seed, device))
    return statistics.median(steps) if steps else (time.perf_counter() - start) / len(clips)
