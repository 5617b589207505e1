"""The runs of a study: planning them, and carrying one out."""

import functools
import logging
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.data.clips import Clip, Corpus
from earmark.data.folders import walk
from earmark.data.splits import keep_labels
from earmark.evaluation.detection import DetectionEvaluation
from earmark.evaluation.evaluate import evaluate_on
from earmark.files import file_digest, fingerprint
from earmark.hardware import describe_machine, pick_device
from earmark.learners.base import Training
from earmark.learners.fitting import fit
from earmark.learners.gradient.batches import schedule
from earmark.learners.recipe import Recipe
from earmark.progress import quietly
from earmark.studies.design import Design, System
from earmark.studies.folds import Fold
from earmark.tasks.clip_scores import Scores

FORMAT = 1
_TRAINING = "0.1.0"  # the last release that changed what a run means; other releases reuse its results
_ENCODING = "0.4.0"  # the same, for runs with an encoder
Result = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """`key` changes with anything that could change the result."""

    system: System
    fold: Fold
    seed: int
    recipe: Recipe
    train: list[Clip]
    steps: int
    key: str

    def __str__(self) -> str:
        return f"{self.system.name}, fold {self.fold.name}, seed {self.seed}"


def plan_runs(design: Design, systems: list[System], folds: list[Fold], content: dict[Clip, object]) -> list[Run]:
    """Systems that keep as many labels get the same ones."""
    runs, folders = [], functools.cache(_folder_digest)
    one_copy: dict[Clip, Clip] = {}  # of each clip without its label, however many draws leave it so
    by_labels: dict[tuple[float, int | None], list[System]] = {}
    for system in systems:
        by_labels.setdefault((system.labels.label_share, system.labels.labels_per_class), []).append(system)
    for fold in folds:
        for seed in design.seeds:
            for (share, per_class), peers in by_labels.items():
                random = np.random.default_rng([seed, zlib.crc32(fold.name.encode())])
                drawn = keep_labels(fold.train, random, share=share, per_class=per_class)
                train = [one_copy.setdefault(clip, clip) for clip in drawn]
                data = fingerprint(
                    [(content[clip], kept.label, clip.group) for clip, kept in zip(fold.train, train, strict=True)],
                    [(content[clip], clip.label) for clip in fold.test],
                )
                matched = _at_equal_steps([system.recipe for system in peers], train)
                for system, (recipe, steps) in zip(peers, matched, strict=True):
                    spec = recipe.outcome_spec() | (system.tuning.spec() if system.tuning.tune else {})
                    key = fingerprint(
                        _ENCODING if recipe.encoder else _TRAINING,
                        FORMAT,
                        spec,
                        list(map(folders, _folders(spec))),
                        seed,
                        data,
                    )
                    runs.append(Run(system, fold, seed, recipe, train, steps, key))
    return runs


def _at_equal_steps(recipes: list[Recipe], train: list[Clip]) -> list[tuple[Recipe, int]]:
    """Each recipe and its steps. Epochs over few labels are few, so labels alone get the longest peer's steps."""
    labelled = sum(bool(clip.label) for clip in train)
    own = [schedule(recipe, labelled, len(train) - labelled)[-1] if recipe.method else 0 for recipe in recipes]
    longest: dict[tuple[int | None, int], int] = defaultdict(int)
    for recipe, steps in zip(recipes, own, strict=True):
        longest[recipe.steps, recipe.epochs] = max(longest[recipe.steps, recipe.epochs], steps)

    def matched(recipe: Recipe, steps: int) -> tuple[Recipe, int]:
        if not recipe.method or recipe.method.uses_unlabelled:
            return recipe, steps
        steps = longest[recipe.steps, recipe.epochs]
        return recipe.but(steps=steps), steps

    return list(map(matched, recipes, own))


def _folders(spec: Any) -> list[str]:
    """The folders that settings name: a local encoder, or background recordings."""
    if isinstance(spec, list):
        return [folder for item in spec for folder in _folders(item)]
    if not isinstance(spec, dict):
        return []
    named = [*spec.get("encoder", []), *(spec[key] for key in ("folder", "source") if key in spec)]
    return [*(name for name in named if isinstance(name, str)), *_folders(list(spec.values()))]


def _folder_digest(name: str) -> str:
    if Path(name).is_file():
        return file_digest(Path(name))
    return fingerprint([file_digest(file) for file in walk(Path(name))]) if Path(name).is_dir() else ""


def checkpoint_of(run: Run, folder: Path) -> Path:
    return folder / f"{run.key}.checkpoint"


def execute(run: Run, device: str, folder: Path | None = None) -> Result:
    """Train on the training side, then meet the test fold. A failure is a result too.

    Checkpoints go in `folder`, if this machine has it.
    """
    checkpoint = checkpoint_of(run, folder) if folder and folder.is_dir() else None
    try:
        with quietly(logging.WARNING):
            where, start = pick_device(device), time.perf_counter()
            training = Corpus(Path(f"the training side of fold {run.fold.name}"), run.train)
            model = fit(training, Training(run.recipe, run.seed, where, checkpoint))
            seconds = time.perf_counter() - start
        with quietly(logging.ERROR):
            test = Corpus(Path(f"fold {run.fold.name}"), run.fold.test)
            found = evaluate_on(model, test, device=device, precision=run.recipe.precision)
    except Exception as error:  # a user's own method may raise anything, and the other runs must go on
        return failure(error)
    result = {"format": FORMAT, "seconds": seconds, "history": model.record.history, "recipe": model.record.recipe}
    result["machine"] = describe_machine(where)
    if isinstance(found, DetectionEvaluation):
        first_rows = {clip.path: at for at, clip in reversed(list(enumerate(run.fold.test)))}
        events = [(first_rows[clip.path], *span) for clip, spans in found.said.items() for span in spans]
        return result | {"scores": found.detection | {"per_class": found.per_class}, "events": events}
    scores = {key: value for key, value in vars(found).items() if key in Scores.__dataclass_fields__}
    return result | {"scores": scores, "predictions": [found.said.get(clip, ("", "")) for clip in run.fold.test]}


def measure_of(result: Result) -> str:
    """The score by which systems are compared, in the task that a result is of."""
    scores = result["scores"]
    return "segment_f1" if "segment_f1" in scores else "accuracy" if "confusion" in scores else "macro_f1"


def headline(result: Result) -> float:
    return float(result["scores"][measure_of(result)])


def failure(error: BaseException) -> Result:
    return {"format": FORMAT, "error": f"{type(error).__name__}: {error}"}
