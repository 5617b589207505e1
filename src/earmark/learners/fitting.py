"""From a corpus and a recipe to a model in memory. Importing this registers the learners."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from earmark.data.clips import Corpus
from earmark.data.files import forget_samples
from earmark.errors import EarmarkError
from earmark.hardware import repeatable_cudnn
from earmark.learners.base import Learner, Training
from earmark.learners.frames import estimate
from earmark.learners.frames.learner import SelfTraining
from earmark.learners.gradient import propagated  # noqa: F401
from earmark.learners.gradient.learner import Gradient
from earmark.learners.propagation import assessment
from earmark.learners.propagation.learner import LabelPropagation
from earmark.learners.recipe import Recipe
from earmark.model.base import Model
from earmark.progress import log
from earmark.tasks import task_of
from earmark.tasks.choice import trainable_classes

_MOST_NAMED = 40


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make a run repeatable, and leave the caller's random state and cuDNN's settings as they were."""
    if not 0 <= seed < 2**63:
        raise EarmarkError(f"The seed must be 0 or more, and under 2**63, not {seed}.")
    with torch.random.fork_rng([device] if device.type == "cuda" else []), repeatable_cudnn():
        torch.manual_seed(seed)
        yield


def fit(corpus: Corpus, training: Training) -> Model:
    """Everything is learnt from `corpus`: the task, the rate, the window and any normalisation too."""
    task = training.recipe.task or task_of(corpus.clips)
    classes = trainable_classes(corpus.clips, corpus.source, task)
    named = ", ".join(classes[:_MOST_NAMED]) + (", ..." if len(classes) > _MOST_NAMED else "")
    log.info("Learning %s: %s.", task.about, named)
    training = replace(training, recipe=training.recipe.but(task=task))
    with seeded(training.seed, training.device):
        try:
            return finished(learner_of(training.recipe).fit(corpus, training))
        finally:
            forget_samples()


def learner_of(recipe: Recipe) -> Learner:
    if recipe.learner or recipe.method:
        return recipe.learner or Gradient()
    return SelfTraining() if recipe.task and recipe.task.has_frames else LabelPropagation()


def finished(model: Model) -> Model:
    return model.to("cpu", memory_format=torch.contiguous_format).requires_grad_(False)  # type: ignore[call-overload]


def describe(found: dict[str, Any] | None) -> str:
    """A model's assessment in plain words."""
    if found is None:
        return "This recipe makes no estimate of its accuracy. Run `earmark evaluate` on clips it has not seen."
    return estimate.describe(found) if "kind" in found else assessment.describe(found)
