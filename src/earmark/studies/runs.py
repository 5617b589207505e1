"""The runs of a study: planning them, and carrying one out."""

import functools
import logging
import time
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.corpus.cache import decode
from earmark.corpus.clips import Clip, Corpus
from earmark.corpus.folders import walk
from earmark.corpus.splits import keep_labels
from earmark.files import file_digest, fingerprint
from earmark.hardware import describe_machine, pick_device
from earmark.inference.evaluate import judge
from earmark.inference.scoring import Scorer
from earmark.model.metrics import scores
from earmark.progress import quietly
from earmark.studies.design import Design, System
from earmark.studies.folds import Fold
from earmark.training.batches import schedule
from earmark.training.fitting import fit
from earmark.training.recipe import Recipe

FORMAT = 1
_TRAINING = "0.1.0"  # the last release that changed what a run means; other releases reuse its results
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
                    spec = recipe.outcome_spec()
                    key = fingerprint(_TRAINING, FORMAT, spec, list(map(folders, _folders(spec))), seed, data)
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
    return [*spec.get("encoder", []), *([spec["folder"]] if "folder" in spec else []), *_folders(list(spec.values()))]


def _folder_digest(name: str) -> str:
    return fingerprint([file_digest(file) for file in walk(Path(name))]) if Path(name).is_dir() else ""


def execute(run: Run, device: str, checkpoint: Path | None) -> Result:
    """Train on the training side, then meet the test fold. A failure is a result too."""
    try:
        with quietly(logging.WARNING):
            where, start = pick_device(device), time.perf_counter()
            training = Corpus(Path(f"the training side of fold {run.fold.name}"), run.train)
            model = fit(training, run.recipe, run.seed, where, checkpoint)
            seconds = time.perf_counter() - start
            sounds = decode(Corpus(Path(f"fold {run.fold.name}"), run.fold.test), model.rate)
            verdicts = judge(Scorer(model, device), sounds)
    except Exception as error:  # a user's own method may raise anything, and the other runs must go on
        return failure(error)
    said = {s.clip: (model.classes[v.guess], round(v.confidence, 4)) for s, v in zip(sounds, verdicts, strict=True)}
    return {
        "format": FORMAT,
        "seconds": seconds,
        "scores": asdict(scores([clip.label for clip in said], [label for label, _ in said.values()], model.classes)),
        "predictions": [said.get(clip, ("", "")) for clip in run.fold.test],
        "history": model.record.history,
        "recipe": model.record.recipe,
        "machine": describe_machine(where),
    }


def failure(error: BaseException) -> Result:
    return {"format": FORMAT, "error": f"{type(error).__name__}: {error}"}
