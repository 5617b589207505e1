"""Mixing clips and their targets."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Examples = tuple[Tensor, Tensor]
"""Clips (clips, bands, frames) and their targets (clips, ...)."""


def mix(parts: Sequence[Examples], weights: ArrayLike, random: np.random.Generator) -> list[Examples]:
    """weight x each example + (1 - weight) x a partner, the partners being all the parts shuffled together."""
    clips, targets = (torch.cat(column) for column in zip(*parts, strict=True))
    partners = torch.from_numpy(random.permutation(len(clips))).to(clips.device, non_blocking=True)
    own = torch.tensor(weights, dtype=torch.float32).reshape(-1, 1).to(clips.device, non_blocking=True)
    sizes = [len(part) for part, _ in parts]
    clips, targets = (
        clips[partners].lerp_(clips, own[..., None]),
        targets[partners].lerp_(targets, own.view(-1, *[1] * (targets.ndim - 1))),
    )
    return list(zip(clips.split(sizes), targets.split(sizes), strict=True))


def beta_mix(parts: Sequence[Examples], alpha: float, random: np.random.Generator) -> list[Examples]:
    """`mix` with the weight max(l, 1 - l), l ~ Beta(alpha, alpha), drawn for each clip."""
    weights = random.beta(alpha, alpha, sum(len(clips) for clips, _ in parts))
    return mix(parts, np.maximum(weights, 1 - weights), random)
