"""What a learner is."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import torch

from earmark.components import Component
from earmark.data.clips import Corpus
from earmark.model.base import Model

if TYPE_CHECKING:
    from earmark.learners.recipe import Recipe


Callback = Callable[[dict[str, Any]], object]
"""Is given each line of the history as it is made."""


@dataclass(frozen=True)
class Training:
    """One run of training. A learner that takes long keeps its state in the file `checkpoint`."""

    recipe: "Recipe"
    seed: int
    device: torch.device
    checkpoint: Path | None = None
    callback: Callback = lambda _line: None


class Learner(Component, axis="learner"):
    """A way from a corpus to a model."""

    needs_method: ClassVar[bool] = False

    def fit(self, corpus: Corpus, training: Training) -> Model:
        raise NotImplementedError
