"""What every attack shares."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.components import Component
from earmark.networks.base import for_prediction

OWN_GUESS = -1


class Attack(Component, axis="attack"):
    """Changes features (clips, bands, frames) so that a network no longer gives them their labels."""

    def __call__(self, network: nn.Module, clips: Tensor, labels: Tensor | None = None) -> Tensor:
        """Attack a frozen copy in eval mode, which leaves no trace in the network and needs no batch-norm passes.

        Where a label is `OWN_GUESS`, or there are none, the network's own prediction stands in.
        """
        if labels is None:
            labels = torch.full((len(clips),), OWN_GUESS, device=clips.device)
        with torch.enable_grad():
            return self.perturb(for_prediction(network, clips.device), clips.detach().float(), labels).detach()

    def perturb(self, network: nn.Module, clips: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def aimed(self, network: nn.Module, sample: Tensor, labels: Tensor) -> Callable[..., Tensor]:
        """This attack for many batches in a row. An attack that shares something between clips fits it on `sample`."""
        return self


class NoAttack(Attack, name="none"):
    """The unperturbed control."""

    def perturb(self, network: nn.Module, clips: Tensor, labels: Tensor) -> Tensor:
        return clips


def filled(labels: Tensor, logits: Tensor) -> Tensor:
    return torch.where(labels == OWN_GUESS, logits.argmax(1), labels)


def others(logits: Tensor, labels: Tensor) -> Tensor:
    """The logits with each clip's label ruled out."""
    return logits.masked_fill(F.one_hot(labels, logits.shape[1]).bool(), -torch.inf)


def own(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.gather(1, labels[:, None])[:, 0]


def gradient(values: Tensor, inputs: Tensor, *, again: bool = False) -> Tensor:
    return torch.autograd.grad(values.sum(), inputs, retain_graph=again)[0]


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2))


def per_clip(values: Tensor) -> Tensor:
    return values[:, None, None]
