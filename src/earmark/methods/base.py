"""What a method is, and what it may ask of a batch."""

import math
from collections.abc import Callable
from typing import ClassVar, Literal, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from earmark.attacks import Attack
from earmark.components import Component, setting
from earmark.methods.mixup import Examples, beta_mix
from earmark.networks import Net
from earmark.tasks import OneLabel, Task

View = Literal["clean", "weak", "strong"]
Losses = dict[str, Tensor]


class Batch(Protocol):
    """One step's clips. Each call gives a newly augmented view (clips, bands, frames) of the same clips."""

    step: int
    progress: float
    """The share of training that is done, from 0 to 1."""
    random: np.random.Generator
    attack: Attack

    def labelled(self, view: View, *, stream: int = 0) -> Examples:
        """A view and its targets. Another `stream` has other clips."""

    def unlabelled(self, view: View) -> Tensor: ...

    def log(self, name: str, value: Tensor) -> None:
        """Record a scalar or vector in the history, as a mean over steps."""


class Method(Component, nn.Module, axis="method"):
    """A way to train. Its fields are its settings; `setup` gives it networks, and training its `task`."""

    uses_unlabelled: ClassVar[bool] = True

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        self.task: Task = OneLabel()

    def setup(self, new_network: Callable[[], Net], classes: int) -> None:
        """Make networks and buffers. `self.network` becomes the model."""
        self.network = new_network()

    def kept(self) -> list[Net]:
        """The networks that become the model, which averages their logits."""
        return [self.network]

    def losses(self, batch: Batch) -> Losses:
        """Named terms, already weighted. The loop minimises their sum."""
        raise NotImplementedError

    def after_step(self, batch: Batch) -> None:
        """Called once the optimiser has stepped."""

    def logits(self, *parts: Tensor, network: Net | None = None) -> tuple[Tensor, ...]:
        """One pass over several parts, which therefore share batch-norm statistics."""
        return (network or self.network)(torch.cat(parts)).split([len(part) for part in parts])

    @torch.no_grad()
    def guess(self, *views: Tensor) -> Tensor:
        """The network's mean probabilities over views of the same clips, as a fixed target."""
        return self.task.probabilities(torch.stack(self.logits(*views))).mean(0)

    def logged(self, targets: Tensor, batch: Batch) -> Tensor:
        """Log the share of unlabelled clips that got a pseudo-label, and the share that went to each class."""
        by_class = self.task.rows(targets).mean(0)
        batch.log("accepted", targets.sum(-1).mean())
        batch.log("accepted_by_class", by_class[:, 1] if self.task.has_frames else by_class)
        return targets


class Mixing(Method):
    """A method with mixup as an option."""

    mixup: bool = setting(False, "train on mixtures of pairs of clips and of their targets")
    alpha: float = setting(0.75, "mixing weights are drawn from Beta(alpha, alpha)", gt=0, le=1000)

    def mixed(self, batch: Batch, *parts: Examples) -> list[Examples]:
        """Each clip mixed with a partner from any part, and kept the larger share. Unchanged without `mixup`."""
        return beta_mix(parts, self.alpha, batch.random) if self.mixup else list(parts)


class Ramped(Mixing):
    """A method whose unlabelled loss grows along the Gaussian ramp."""

    weight: float = setting(1.0, "the unlabelled loss's full weight", ge=0)
    ramp: float = setting(0.5, "share of training over which that weight is reached", ge=0, le=1)

    def ramped(self, batch: Batch) -> float:
        return self.weight * gaussian_ramp(batch.progress, self.ramp)


def gaussian_ramp(progress: float, length: float) -> float:
    return math.exp(-5 * (1 - progress / length) ** 2) if progress < length else 1.0
