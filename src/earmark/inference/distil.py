"""`earmark distil`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from earmark.corpus.cache import decode
from earmark.corpus.reader import Data, read_corpus
from earmark.errors import EarmarkError, unknown
from earmark.files import PathLike
from earmark.inference.evaluate import judge
from earmark.inference.scoring import Model, Scorer
from earmark.model.classifier import Classifier
from earmark.training.fitting import fit_material, seeded
from earmark.training.material import prepare
from earmark.training.recipe_files import resolve
from earmark.training.train import saved_as

_RECIPE = Path(__file__).with_name("distil.toml")


def distil(
    model: Model,
    data: Data,
    out: PathLike,
    *,
    unlabelled: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Classifier:
    """Train the compact network on DATA's labels and on `model`'s probabilities for its unlabelled clips."""
    corpus, teacher = read_corpus(data, unlabelled), Scorer(model, device, "auto")
    classes = teacher.model.classes
    for label in {clip.label for clip in corpus.clips} - {"", *classes}:
        raise unknown("class", label, classes)
    recipe = resolve(_RECIPE, {"clip_seconds": teacher.model.window / teacher.model.rate, **(settings or {})})
    if recipe.encoder:
        raise EarmarkError("A distilled model has no encoder. Leave that setting out.")

    def make(checkpoint: Path) -> Classifier:
        material = prepare(corpus, recipe, None)
        heard = decode(corpus.having(sound.clip for sound in material.sounds), teacher.model.rate)
        verdicts = dict(zip((sound.clip for sound in heard), judge(teacher, heard), strict=True))
        targets = torch.zeros(len(material.sounds), len(classes))
        for target, sound, cut in zip(targets, material.sounds, material.cut, strict=True):
            if sound.clip.label:
                target[classes.index(sound.clip.label)] = 1
            elif verdict := verdicts.get(sound.clip):
                # Windows of background teach the student to be unsure, not to repeat the teacher's forced guess.
                flat = cut and not verdict.familiar
                target += torch.from_numpy(
                    np.ones_like(verdict.probabilities) / len(classes) if flat else verdict.probabilities
                )
        with seeded(seed, teacher.device):
            student = fit_material(material, targets, recipe, seed, teacher.device, checkpoint=checkpoint)
        student.classes, taught = classes, teacher.model.record
        student.record.labelled = sorted({*student.record.labelled, *taught.labelled})
        student.record.unlabelled = sorted({*student.record.unlabelled, *taught.unlabelled})
        return student

    student = saved_as(Path(out), make, overwrite=overwrite)
    corpus.skipped.report()
    return student
