"""Modules that are fitted to data without gradients."""

from typing import Any, Self

import torch
from torch import Tensor, nn


class Fitted(nn.Module):
    """A module whose annotated fields are buffers. They take their shapes from the data, or from a weights file."""

    def __init__(self) -> None:
        super().__init__()
        for name in type(self).__annotations__:
            self.register_buffer(name, torch.ones(()))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name in self._buffers:
            if prefix + name in state:
                self._buffers[name] = torch.empty_like(state[prefix + name])
        super()._load_from_state_dict(state, prefix, *rest)


class Reduction(Fitted):
    """Frames on some of their principal axes."""

    mean: Tensor
    axes: Tensor

    def fit(self, sample: Tensor, count: int, *, standardise: bool, whiten: bool) -> Self:
        """To `whiten` is to go half way to equal spreads, and to about unit length."""
        self.mean, deviation = sample.mean(0), sample.std(0, correction=0)
        deviation = deviation + 0.1 * deviation.mean() + 1e-6 if standardise else torch.ones_like(deviation)
        centred = sample - self.mean
        _, spread, axes = torch.svd_lowrank(centred / deviation, min(count, *sample.shape), niter=1)
        axes = axes / deviation[:, None]
        if whiten:
            axes /= spread.clamp_min(1e-3 * spread[0] + 1e-6).sqrt()
            axes /= (centred @ axes).norm(dim=1).mean().clamp_min(1e-6)
        self.axes = axes.contiguous()
        return self

    def forward(self, frames: Tensor) -> Tensor:
        return ((frames.float() - self.mean) @ self.axes).float()
