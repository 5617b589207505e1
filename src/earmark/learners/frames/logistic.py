"""A logistic head for each class, on frames that count as present or absent by given weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

_PRESENT_ROWS, _ABSENT_ROWS = 4000, 8000
_ITERATIONS, _MEMORY = 25, 8
_BIAS_GAIN, _LONGEST_STEP = 2.0, 3.0


@dataclass(frozen=True)
class Evidence:
    """How much each frame counts for and against each class, (frames, classes).

    Frame `f` is number `places[f]` of the frames of all windows, whose `parts` are (windows, any frames, values).
    """

    parts: Sequence[Tensor]
    places: Tensor
    present: Tensor
    absent: Tensor


def shares(weights: Tensor, least: float = 1e-9) -> Tensor:
    """Each class's weights summing to one, or to less if their sum is under `least`."""
    return weights / weights.sum(0).clamp_min(least)


def fit_head(evidence: Sequence[Evidence], gains: Sequence[float], penalty: float) -> Tensor:
    """Weights for the parts whose gain is not zero, then the bias. A part with more gain is penalised less."""
    total = sum(float(each.present.sum()) for each in evidence)
    drawn = [_drawn(each, gains, float(each.present.sum()) / max(total, 1e-9)) for each in evidence]
    rows, present, absent = (torch.cat(column) for column in zip(*drawn, strict=True))
    sizes = torch.tensor([part.shape[2] for part in evidence[0].parts])
    scale = F.pad(torch.tensor(gains).repeat_interleave(sizes * (torch.tensor(gains) > 0)), (0, 1), value=_BIAS_GAIN)
    return _minimised(rows * scale.to(rows.dtype), present, present + absent, penalty) * scale[:, None]


def _drawn(evidence: Evidence, gains: Sequence[float], share: float) -> tuple[Tensor, Tensor, Tensor]:
    """A sample of the frames, drawn by their weight, and reweighted so that it stands for all."""
    share = share or 1.0
    chances = sum(
        share * count * shares(weights.sum(1))
        for count, weights in [(_PRESENT_ROWS, evidence.present), (_ABSENT_ROWS, evidence.absent)]
    )
    chances = torch.as_tensor(chances).clamp_max(1)
    kept = (torch.rand(len(chances)) < chances).nonzero()[:, 0]
    places, frames = evidence.places[kept], evidence.parts[0].shape[1]
    columns = [_at(part, places, frames) for part, gain in zip(evidence.parts, gains, strict=True) if gain]
    rows = F.pad(torch.cat(columns, 1), (0, 1), value=1)
    return rows, evidence.present[kept] / chances[kept, None], evidence.absent[kept] / chances[kept, None]


def _at(part: Tensor, places: Tensor, frames: int) -> Tensor:
    """The rows that `part` would have at those places, were it stretched to `frames` a window."""
    size, flat = part.shape[1], part.flatten(0, 1)
    if size == frames:
        return flat[places]
    times = ((places % frames + 0.5) * size / frames - 0.5).clamp(0, size - 1)
    below = places // frames * size + times.long()
    return flat[below].lerp_(flat[below + (times < size - 1)], times.frac().to(part.dtype)[:, None])


def _minimised(rows: Tensor, present: Tensor, both: Tensor, penalty: float) -> Tensor:
    """L-BFGS on each class's own problem, all at once. The loss is convex, and a full step seldom overshoots."""
    columns = rows.T.contiguous()

    def gradient(weights: Tensor) -> Tensor:
        errors = (rows @ weights.to(rows.dtype)).float().sigmoid_().mul_(both).sub_(present)
        return (columns @ errors.to(rows.dtype)).float() + penalty * weights

    weights = torch.zeros(rows.shape[1], present.shape[1])
    slope, size = gradient(weights), 1 / (both.sum(0) * _BIAS_GAIN**2 / 2 + penalty)
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    for _ in range(_ITERATIONS):
        direction, parts = -slope, []
        for step, change, inverse in reversed(history):
            parts.append((step * direction).sum(0) * inverse)
            direction = direction - parts[-1] * change
        direction = direction * size
        for (step, change, inverse), part in zip(history, reversed(parts), strict=True):
            direction = direction + (part - (change * direction).sum(0) * inverse) * step
        step = direction * (_LONGEST_STEP / direction.norm(dim=0).clamp_min(_LONGEST_STEP))
        weights, before, slope = weights + step, slope, gradient(weights + step)
        change = slope - before
        curvature = (step * change).sum(0)
        is_usable = curvature > 1e-10  # rounding can make it negative near the minimum
        history = [*history[1 - _MEMORY :], (step, change, torch.where(is_usable, 1 / curvature, 0))]
        size = torch.where(is_usable, curvature / change.square().sum(0), size)
    return weights
