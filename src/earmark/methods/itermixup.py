"""IterMixup (Jain, 2023)."""

from typing import Annotated

import torch
from pydantic import Field

from earmark.components import setting
from earmark.methods.base import Batch
from earmark.methods.mixmatch import MixMatch
from earmark.methods.mixup import Examples, beta_mix, mix


class IterMixup(MixMatch, name="itermixup"):
    """MixMatch whose mixing runs once for each fixed weight, with new partners each time and the losses averaged."""

    weights: tuple[Annotated[float, Field(gt=0, le=1)], ...] = setting(
        (0.25, 0.5, 0.75), "each clip's own share in each mixed set", min_length=1, max_length=32
    )
    as_alphas: bool = setting(False, "read `weights` as the alphas of as many MixMatch mixings")

    def mixed(self, batch: Batch, *parts: Examples) -> list[Examples]:
        if not self.mixup:
            return list(parts)
        mixing = beta_mix if self.as_alphas else mix
        sets = [mixing(parts, weight, batch.random) for weight in self.weights]
        return [
            (torch.cat([clips for clips, _ in part]), torch.cat([targets for _, targets in part]))
            for part in zip(*sets, strict=True)
        ]
