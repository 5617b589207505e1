"""DeepFool (Moosavi-Dezfooli and others, 2016)."""

import torch
from torch import Tensor, nn

from earmark.attacks.base import Attack, dot, filled, gradient, others, own, per_clip
from earmark.components import setting


class DeepFool(Attack, name="deepfool"):
    """Steps to the nearest linearised class boundary, in L2, until the clip crosses it."""

    overshoot: float = setting(0.02, "how far past the boundary to go, as a share of the way", ge=0)
    steps: int = setting(10, "most steps", ge=1, le=1000)
    candidates: int = setting(3, "likeliest other classes tried; each costs a backward pass a step", ge=1, le=100)

    def perturb(self, network: nn.Module, clips: Tensor, labels: Tensor) -> Tensor:
        with torch.no_grad():
            logits = network(clips).float()
        labels = filled(labels, logits)
        rivals = others(logits, labels).topk(min(self.candidates, logits.shape[1] - 1)).indices
        change, done = torch.zeros_like(clips), logits.argmax(1) != labels
        for _ in range(self.steps):
            moved = (clips + (1 + self.overshoot) * change).requires_grad_()
            logits = network(moved).float()
            done |= logits.argmax(1) != labels
            if done.all():
                break
            nearest, step = torch.full_like(logits[:, 0], torch.inf), torch.zeros_like(clips)
            for rival in rivals.T:
                gap = own(logits, rival) - own(logits, labels)
                slope = gradient(gap, moved, again=True)
                steepness = dot(slope, slope).sqrt() + 1e-8
                distance = gap.detach().abs() / steepness
                step = torch.where(per_clip(distance < nearest), per_clip((distance + 1e-4) / steepness) * slope, step)
                nearest = torch.minimum(nearest, distance)
            change += step * per_clip(~done)
        return clips + (1 + self.overshoot) * change
