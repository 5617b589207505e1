"""A task owns the activation, the loss and the form of a pseudo-label, so that a method is written once for all.

In every task, the last axis of logits and targets is one choice. With one label it is among the classes: (clips,
classes). Otherwise it is between absent and present: (clips, frames + 1, classes, 2), where the extra frame stands
for the clip as a whole. A target of all zeros means that nothing is known, and adds no loss.
"""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.attacks.base import OWN_GUESS, Attack
from earmark.components import Component
from earmark.networks.base import FrameNet


class Task(Component, axis="task"):
    about: ClassVar[str]
    has_frames: ClassVar[bool] = False

    def shape(self, classes: int) -> tuple[int, ...]:
        """Of what is said about one clip or frame."""
        return (classes,)

    def rows(self, values: Tensor) -> Tensor:
        """Clips, or all their frames, along the first axis."""
        return values

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy, as a mean over choices."""
        return -(targets * logits.log_softmax(-1)).sum(-1).mean()

    def sharpened(self, probabilities: Tensor, temperature: float) -> Tensor:
        return self.probabilities(probabilities.clamp_min(1e-30).log() / temperature)

    def confident(self, probabilities: Tensor, threshold: float | Tensor) -> Tensor:
        """One-hot guesses, all zero where the guess is under `threshold`."""
        guesses = F.one_hot(probabilities.argmax(-1), probabilities.shape[-1])
        return (guesses * (probabilities >= threshold)).to(probabilities.dtype)

    def entropy(self, probabilities: Tensor) -> Tensor:
        return -(probabilities * probabilities.clamp_min(1e-30).log()).sum(-1)

    def attacked(self, attack: Attack, network: nn.Module, clips: Tensor, targets: Tensor) -> Tensor:
        """Adversarial examples. `targets` are the first clips'; for the rest the network's own guess stands in."""
        return attack(network, clips, F.pad(targets.argmax(1), (0, len(clips) - len(targets)), value=OWN_GUESS))


class OneLabel(Task, name="one-label"):
    """Each clip is of one class."""

    about = "one label a clip"


class Events(Task, name="events"):
    """Each class is present or absent at each moment."""

    about = "events in time"
    has_frames = True

    def shape(self, classes: int) -> tuple[int, ...]:
        return classes, 2

    def rows(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1)

    def attacked(self, attack: Attack, network: nn.Module, clips: Tensor, targets: Tensor) -> Tensor:
        """The attack is on which class leads in the clip as a whole, with none of them as one more class."""
        strength, leading = targets[..., 1].amax(1).max(1)
        labels = F.pad(torch.where(strength > 0, leading, OWN_GUESS), (0, len(clips) - len(targets)), value=OWN_GUESS)
        return attack(nn.Sequential(network, _LeadingClass()), clips, labels)


class SeveralLabels(Events, name="several-labels"):
    """A clip holds any number of classes. When they sound is learnt too."""

    about = "any number of labels a clip"


class Choices(nn.Module):
    """A network's frames as the choices that a method trains on."""

    def __init__(self, frames: FrameNet) -> None:
        super().__init__()
        self.frames = frames

    def forward(self, features: Tensor) -> Tensor:
        logits = self.frames(features)
        anywhere = (logits * logits.softmax(1)).sum(1, keepdim=True)
        return F.pad(torch.cat([logits, anywhere], 1)[..., None], (1, 0))


class _LeadingClass(nn.Module):
    def forward(self, choices: Tensor) -> Tensor:
        return F.pad(choices[:, -1, :, 1], (0, 1))
