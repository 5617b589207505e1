"""Turning a network's guesses into targets."""

import torch
from torch import Tensor

from earmark.methods.base import Batch


def sharpened(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities.clamp_min(1e-30).log() / temperature).softmax(1)


def confident(probabilities: Tensor, threshold: float | Tensor, batch: Batch) -> Tensor:
    """One-hot guesses, all zero where the guess is under `threshold`: such a row adds no cross-entropy."""
    top, guesses = probabilities.max(1, keepdim=True)
    targets = torch.zeros_like(probabilities).scatter_(1, guesses, top) * (probabilities >= threshold) / top
    return logged(targets, batch)


def logged(targets: Tensor, batch: Batch) -> Tensor:
    """Log the share of unlabelled clips that got a pseudo-label, and the share that went to each class."""
    batch.log("accepted", targets.sum(1).mean())
    batch.log("accepted_by_class", targets.mean(0))
    return targets


def entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp_min(1e-30).log()).sum(-1)
